"""The reader of the authors' checkpoints, on made-up ones whose answers are known."""

import io
import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from second_opinion import icu
from second_opinion.audit.results import combine
from second_opinion.errors import InputError
from second_opinion.icu.checks import released, released_network
from second_opinion.icu.checks.released_network import read_checkpoint
from second_opinion.runtime import datasets
from second_opinion.runtime.parameters import defaults
from tests.pages import shown

WIDTH, WINDOW = 6, 4
OUTPUTS = {"mortality": 1, "decompensation": 1, "length_of_stay": 10, "phenotyping": 25}


def layers(task, n_inputs=5, n_static=3):
    """Random layers, under the names that the checkpoints use."""
    torch.manual_seed(0)
    last = "nn_output" if task == "phenotyping" else "output"
    return nn.ModuleDict(
        {
            "agent1_fc1": nn.Linear(WIDTH + n_static, 7),
            "agent1_fc2": nn.Linear(7, WINDOW),
            "agent2_fc1": nn.Linear(n_inputs + n_static, 7),
            "agent2_fc2": nn.Linear(7, WINDOW),
            "rnn": nn.GRUCell(n_inputs, WIDTH),
            "init_h": nn.Linear(n_static, WIDTH),
            "fusion": nn.Linear(WIDTH + n_static, 8),
            last: nn.Linear(8, OUTPUTS[task]),
        }
    )


def saved(checkpoint):
    file = io.BytesIO()
    torch.save(checkpoint, file)
    return io.BytesIO(file.getvalue())


def network(made, task):
    return read_checkpoint(saved({"net": made.state_dict(), "epoch": 1}), task)


def insist(made, agent, position):
    """Make an agent all but certain of one position, counted from 0, oldest first."""
    made[f"{agent}_fc2"].bias.data[position] = 50


def likeliest(policy):
    return policy.argmax(dim=1)


@pytest.mark.parametrize("task", OUTPUTS)
@torch.no_grad()
def test_with_no_skips_a_checkpoint_is_torchs_gru(task):
    made = layers(task)
    insist(made, "agent1", WINDOW - 1)
    insist(made, "agent2", WINDOW - 1)
    values, static = torch.randn(3, 9, 5), torch.randn(3, 3)
    gru = nn.GRU(5, WIDTH, batch_first=True)
    gru.load_state_dict({f"{name}_l0": w for name, w in made["rnn"].state_dict().items()})
    states, _ = gru(values, made["init_h"](static)[None])
    hidden = made["fusion"](torch.cat([states, static[:, None].expand(-1, 9, -1)], dim=2))
    if task in ("mortality", "phenotyping"):
        hidden = hidden.relu()
    *_, last = made.values()
    outputs, _ = network(made, task).roll_out(values, static, likeliest)
    assert_close(outputs, last(hidden).sigmoid())


@torch.no_grad()
def test_the_oldest_position_is_the_longest_skip_and_before_admission_is_zero():
    made = layers("decompensation")
    insist(made, "agent2", 0)
    insist(made, "agent1", WINDOW - 2)
    values, static = torch.randn(2, 7, 5), torch.randn(2, 3)
    outputs, policies = network(made, "decompensation").roll_out(values, static, likeliest)
    assert (policies.argmax(dim=3) + 1 == torch.tensor([WINDOW, 2])).all()

    states = [torch.zeros(2, WIDTH)] * WINDOW + [made["rnn"](values[:, 0], made["init_h"](static))]
    for hour in range(1, 7):
        mixed = (states[-WINDOW] + states[-2]) / 4 + states[-1] / 2
        states.append(made["rnn"](values[:, hour], mixed))
    last = made["output"](made["fusion"](torch.cat([states[-1], static], dim=1)))
    assert_close(outputs[:, -1], last.sigmoid())


def test_a_checkpoint_that_holds_more_than_weights_is_refused():
    with pytest.raises(pickle.UnpicklingError):
        read_checkpoint(saved({"net": layers("mortality")}), "mortality")


def test_a_file_that_is_not_the_published_one_is_never_opened(tmp_path, monkeypatch):
    monkeypatch.setenv("SECOND_OPINION_DATA", str(tmp_path))
    with pytest.raises(InputError, match="fetch dr-agent-weights"):
        released_network.load_released("mortality")
    (tmp_path / "dr-agent-weights").mkdir()
    for row in datasets.FILES:
        if row["name"] == "dr-agent-weights":
            path = tmp_path / row["name"] / row["address"].rpartition("/")[2]
            torch.save({"net": layers("mortality").state_dict()}, path)
    for load in released_network.load_scaling, lambda: released_network.load_released("mortality"):
        with pytest.raises(InputError, match="checksum"):
            load()


def experiment(task):
    cohort = icu.load_cohort("simulated", stays=90)
    inputs, static = np.nan_to_num(cohort.inputs) / 100, np.nan_to_num(cohort.static) / 100
    cohort = replace(cohort, inputs=inputs, static=static)
    return icu.plan(cohort, icu.Protocol(splits=1, resamples=50), [task])[0]


@pytest.mark.parametrize("task", ["mortality", "decompensation"])
def test_each_sample_gets_the_output_of_its_own_stay_and_hour(task, monkeypatch):
    monkeypatch.setattr(released, "BATCH", 4)
    planned, model = experiment(task), network(layers(task, 20, 5), task)
    predictions, _ = released.call(model, planned, likeliest)
    cohort, samples = planned.cohort, planned.test_samples()[0]
    assert len(predictions) == len(samples)
    for i in np.linspace(0, len(samples) - 1, 7).astype(int):
        stay, hour = planned.task.stay[samples[i]], planned.task.hour[samples[i]]
        values = torch.tensor(cohort.inputs[cohort.offsets[stay] :][:hour])
        alone, _ = model.roll_out(values[None], torch.tensor(cohort.static[[stay]]), likeliest)
        assert predictions[i] == pytest.approx(alone[0, -1].numpy(), abs=1e-6)


def test_a_decided_agent_is_told_from_a_die_and_a_skip_from_a_position():
    made = layers("decompensation", 20, 5)
    insist(made, "agent2", 0)
    nn.init.zeros_(made["agent1_fc2"].weight)
    nn.init.zeros_(made["agent1_fc2"].bias)
    found = released.score_network(network(made, "decompensation"), experiment("decompensation"), 2)
    row = found.table("released").iloc[0]
    primary = row[["entropy_primary", "skip_primary", "position_primary"]]
    history = row[["entropy_history", "skip_history", "position_history"]]
    assert list(primary) == pytest.approx([0, WINDOW, 1], abs=1e-5)
    assert list(history) == pytest.approx([1, 2.5, 2.5])
    assert row.trained_on == 0
    agents, dice = (
        found.row(model=m, metric="auroc").estimate for m in found.results.model.unique()
    )
    assert found.row(metric="auroc_lead").estimate == pytest.approx(agents - dice)
    assert agents != dice
    assert "skip 4.00 and 2.50 hours" in shown(icu.show.released_weights, combine([found])).text


@pytest.mark.slow
def test_on_mimic_only_the_benchmarks_test_patients_are_scored(data, monkeypatch):
    data("mimic-iii-benchmark")
    data("mimic-iii-demo")
    monkeypatch.setattr(released, "load_released", lambda task: network(layers(task, 76, 12), task))
    monkeypatch.setattr(released, "load_scaling", lambda: (np.zeros(76), np.full(76, 100)))
    cohort = icu.load_cohort("mimic-iii-demo", benchmark=True)
    tasks = icu.score_released(cohort, calls=1, resamples=20).table("released")
    assert list(tasks.task) == list(OUTPUTS)
    assert tasks.patients.between(1, len(set(cohort.patient[cohort.splits[0].test]))).all()
    assert not tasks.trained_on.any()


def test_another_cohort_is_refused():
    with pytest.raises(InputError, match="benchmark=True"):
        icu.score_released(icu.load_cohort("simulated", stays=20))


def test_only_a_refit_of_the_one_part_needs_the_weights():
    def needing(**changes):
        parts = icu.STUDY.parts(defaults("icu") | changes)
        return [part for part in parts if "dr-agent-weights" in part.data]

    [part] = needing()
    assert part.trains, "so that verify --scores leaves it out"
    assert not needing(released_weights=False)
    assert not needing(**icu.STUDY.small)
