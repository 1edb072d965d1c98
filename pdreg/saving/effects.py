"""The effects of absorbed factors on each column: all that a prediction needs of them."""

from pdreg.linalg import Effects, LevelRelation
from pdreg.linalg.layout import Layout
from pdreg.saving.fields import Facts, Fields, spelled


def effects_facts(effects: Effects, relation: LevelRelation | None) -> Facts:
    return {
        "tables": [spelled(table) for table in effects.tables],
        "means": spelled(effects.means),
        "lengths": spelled(effects.lengths),
        "relation": relation and [spelled(amounts) for amounts in relation.amounts],
    }


def read_effects(fields: Fields, layout: Layout) -> tuple[Effects, LevelRelation | None]:
    keys, width = tuple(factor.key for factor in layout.absorbed), layout.width
    sizes = {str(place): factor.size + 1 for place, factor in enumerate(layout.absorbed)}
    each = fields.by_place("tables", len(sizes))
    tables = tuple(each.floats(place, width, size) for place, size in sizes.items())
    effects = Effects(keys, tables, fields.floats("means", width), fields.floats("lengths", width))
    if not fields.has("relation"):
        return effects, None
    each = fields.by_place("relation", len(sizes))
    amounts = tuple(each.floats(place, size, finite=False) for place, size in sizes.items())
    return effects, LevelRelation(keys, amounts)
