"""A batch of stays without padding, laid out hour by hour.

Stays are sorted from longest to shortest. The rows are the first hour of every stay, then the
second hour of those that have one, and so on. The stays still present at any hour are then the
first few, so a recurrence steps through contiguous slices and spends nothing on padding.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Batch:
    """Packed ``values`` (rows, inputs), with ``static`` (stays, inputs) and ``lengths`` (stays).

    ``sizes`` counts the stays present at each hour. For each row, ``stay`` and ``hour`` give its
    place, from 0, and ``source`` the row of the unpacked array that it came from. A network
    answers at every row of an ``hourly`` batch, and otherwise at each stay's last row.
    """

    values: Tensor
    static: Tensor
    lengths: Tensor
    sizes: list[int]
    stay: Tensor
    hour: Tensor
    source: Tensor
    hourly: bool

    @cached_property
    def starts(self) -> Tensor:
        """The first row of each hour."""
        return self.hour.new_tensor(np.cumsum([0, *self.sizes[:-1]]))

    @cached_property
    def last(self) -> Tensor:
        """Each stay's last row."""
        return self.starts[self.lengths - 1] + self.stay[: self.sizes[0]]

    def answered(self, rows: Tensor) -> Tensor:
        """Those of ``rows`` at which a network answers."""
        return rows if self.hourly else rows.index_select(0, self.last)

    def with_static(self, rows: Tensor) -> Tensor:
        """Each of ``rows`` joined to its stay's demographics."""
        return torch.cat([rows, self.static.index_select(0, self.stay)], 1)

    def earlier(self, window: int) -> Tensor:
        """Where to find hours ``t - 1`` to ``t - window`` for each row, as (rows, window).

        The positions are in an array that holds one initial row for each stay, then the batch's
        rows. Any hour before admission is that initial row.
        """
        starts = torch.cat([self.starts.new_zeros(window), self.starts + self.sizes[0]])
        return starts.unfold(0, window, 1).flip(1).index_select(0, self.hour) + self.stay[:, None]

    def by_stay(
        self, function: Callable[[Tensor, Tensor], Tensor], rows: Tensor, *, hourly: bool = True
    ) -> Tensor:
        """Apply a causal ``function`` that needs whole stays, as attention does.

        It is given groups of stays of like length, padded to (stays, hours, width), and the hours
        to answer at, (stays, asked): all if ``hourly``, else each stay's last. It returns
        (stays, asked, any width), and the answers come back as packed rows.
        """
        grids, asked, places, done = [], [], [], 0
        for stays in self._groups():
            last = self.lengths[stays, None] - 1
            hours = torch.arange(int(last[0]) + 1, device=last.device).expand(len(stays), -1)
            grids.append(self.starts[hours.minimum(last)] + stays[:, None])
            asked.append(hours if hourly else last)
            places.append(done + (stays - stays[0]) * asked[-1].shape[1])
            done += asked[-1].numel()
        padded = rows.index_select(0, torch.cat([grid.flatten() for grid in grids]))
        parts = padded.split([grid.numel() for grid in grids])
        answers = [
            function(part.view(*grid.shape, -1), hours).flatten(0, 1)
            for part, grid, hours in zip(parts, grids, asked, strict=True)
        ]
        first = torch.cat(places)
        return torch.cat(answers).index_select(0, first[self.stay] + self.hour if hourly else first)

    def _groups(self) -> Iterator[Tensor]:
        """Runs of stays that are each more than three quarters as long as the run's first."""
        start = 0
        while start < self.sizes[0]:
            stop = self.sizes[int(self.lengths[start]) * 3 // 4]
            yield self.stay[start:stop]
            start = stop


def pack(
    values: Tensor,
    static: Tensor,
    starts: np.ndarray,
    lengths: np.ndarray,
    *,
    hourly: bool,
    device: torch.device,
) -> Batch:
    """Pack the stays ``values[starts[i]:starts[i] + lengths[i]]``, each with ``static[i]``."""
    order = np.argsort(-lengths, kind="stable")
    present = np.arange(lengths.max())[:, None] < lengths[order]
    hour, stay = present.nonzero()
    source = torch.as_tensor(starts[order][stay] + hour, device=values.device)
    return Batch(
        values=values.index_select(0, source).to(device),
        static=static[torch.as_tensor(order)].to(device),
        lengths=torch.as_tensor(lengths[order], dtype=torch.long, device=device),
        sizes=present.sum(1).tolist(),
        stay=torch.as_tensor(stay.copy(), device=device),
        hour=torch.as_tensor(hour.copy(), device=device),
        source=source,
        hourly=hourly,
    )
