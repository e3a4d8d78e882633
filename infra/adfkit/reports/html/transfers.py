"""The tables and paths, as the page's scripts read them."""

from __future__ import annotations

from adfkit.analysis.places import Place
from adfkit.analysis.transfers import Transfers
from adfkit.content.model import Json, JsonObject, ObjectId
from adfkit.reports.html.objects import Numbers


def data(found: Transfers, numbers: Numbers) -> JsonObject:
    """A start is its object, its own transfers and the starts that it calls, each by its place in a list."""
    transfers = {each: row for row, each in enumerate(each for each in found.all if each.owner in numbers)}
    starts = {each: row for row, each in enumerate(found.starts)}

    def number(object_id: ObjectId | None) -> Json:
        return numbers.get(object_id, object_id.name) if object_id else None

    def places(given: tuple[Place, ...]) -> list[Json]:
        return [[each.name, number(each.service), number(each.dataset)] for each in given]

    return {
        "transfers": [
            {"object": numbers[each.owner], "activity": each.activity, "flow": number(each.flow)}
            | {"reads": places(each.reads), "writes": places(each.writes), "deletes": places(each.deletes)}
            for each in transfers
        ],
        "starts": [
            [
                numbers.get(start.owner.id),
                [transfers[each] for each in start.transfers if each in transfers],
                [starts[each] for each in start.calls],
            ]
            for start in starts
        ],
        "outside": len(found.all) - len(transfers),
        "cutShort": sorted(numbers[each] for each in found.cut_short if each in numbers),
    }
