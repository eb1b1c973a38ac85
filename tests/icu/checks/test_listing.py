"""The chapter's listing of Dr. Agent: it is the library's model, it learns, and edits show."""

import jupytext
import pytest
import torch
from torch.testing import assert_close

from second_opinion import icu
from second_opinion.icu.checks.listing import library_name
from second_opinion.runtime.building.listings import listings
from second_opinion.runtime.parameters import defaults
from second_opinion.runtime.paths import ROOT
from tests.icu.networks.test_networks import packed
from tests.pages import shown


def lesson(old="", new=""):
    """Run the chapter's cells from the listing to the check against the library, with one edit."""
    notebook = jupytext.read(ROOT / "notebooks" / "icu.py", fmt="py:percent")
    code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    code = code[code.index("import torch") : code.index("show.chosen_settings")]
    assert old in code
    names = defaults("icu") | {"icu": icu, "show": icu.show}
    return code.replace(old, new), names


@pytest.mark.parametrize("hourly", [True, False])
def test_the_listings_joint_loss_and_gradients_are_the_librarys(hourly):
    values, static, targets, _ = icu.planted_lag_stays(stays=6, seed=1)
    values, static, targets = values.double(), static.double(), targets.double()
    if not hourly:
        targets[:, :-1] = torch.nan
    torch.manual_seed(0)
    plain = listings("icu").PlainDrAgent(2, 3, size=8, window=4, mix=0.7, dropout=0).double()
    fast = icu.fast_copy(plain, discount=0.8)
    lengths = torch.full((6,), 24)

    batch = packed(values, static, lengths)
    torch.manual_seed(1)
    skips = fast.sample(batch)[0][batch.source.argsort()].reshape(6, 24, 2)
    primary, history = (iter(each.T - 1) for each in skips.unbind(dim=2))
    plain.primary.draw = lambda policy: next(primary)
    plain.history.draw = lambda policy: next(history)
    expected = listings("icu").joint_loss(plain, values, static, targets, discount=0.8)
    torch.manual_seed(1)
    ours = fast.loss(values, static, lengths, targets[..., None] if hourly else targets[:, -1:])

    assert_close(ours, expected)
    (ours + expected).backward()
    for name, weight in plain.named_parameters():
        assert_close(fast.get_parameter(library_name(name)).grad, weight.grad)


def test_each_planted_label_follows_the_input_at_its_stays_lag():
    values, static, targets, lags = icu.planted_lag_stays(stays=300, seed=0)
    assert targets[:, :10].isnan().all() and not targets[:, 10:].isnan().any()
    assert torch.equal(torch.tensor([3, 5, 7])[static.argmax(dim=1)], lags)
    for offset, least, most in (0, 0.8, 1), (1, 0.4, 0.6):
        earlier = values[torch.arange(300), 23 - lags + offset, 0]
        assert least < ((earlier > 0) == targets[:, 23]).float().mean() < most


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [("", "", "The two agree"), ("(h_p + h_h) / 2", "h_p", "The two differ")],
)
def test_an_edit_to_the_listing_changes_what_the_chapter_says(old, new, said):
    code, names = lesson(old, new)
    code = code.replace("range(16)", "range(1)").replace("[:1200]", "[:64]")
    assert said in shown(exec, code, names).text


@pytest.mark.slow
def test_the_reader_sees_an_agent_learn():
    code, names = lesson()
    shown(exec, code, names)
    lags = names["lags"][names["test"]]
    first, *_, last = (
        max(policy[torch.arange(len(lags)), lags - 1].mean() for policy in both)
        for both in names["policies"]
    )
    assert first < 0.2 and last > 0.4
