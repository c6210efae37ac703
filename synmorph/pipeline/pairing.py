"""Keep a dataset's table of pairs up to date with its people."""

from collections.abc import Sequence
from typing import Any

import pyarrow.compute as pc

from synmorph.config.build import Config
from synmorph.datasets.manifest import is_among
from synmorph.datasets.pair_table import PairTable, Parent
from synmorph.identities.pairs import draw_parents, pair_up
from synmorph.identities.subject import Subject
from synmorph.pipeline.stage import HAS_IFGS, digest, settings_under
from synmorph.pipeline.workspace import Workspace
from synmorph.runtime.progress import say

MORPH = "morph-"
"""The start of the name of each morph method's stage."""


def pairing_settings(config: Config, imported: bool) -> dict[str, Any]:
    settings = settings_under(config, "seed", "models.recogniser", "pairs", "morphs.any_parent")
    return (
        settings | {HAS_IFGS: "ifgs" in config.mated.kinds} if config.morphs.any_parent and not imported else settings
    )


def pairs_of(work: Workspace, config: Config) -> PairTable:
    """Return the table, after choosing partners for everyone who is not yet in it."""
    if work.pairs:
        return work.pairs
    settings, stored = digest(pairing_settings(config, bool(work.info.imported))), PairTable.read(work.folder)
    morphed = [stage for stage in work.contents.stage_settings() if stage.startswith(MORPH)]
    table = work.pairs = stored if stored and (morphed or stored.settings == settings) else PairTable.empty(settings)
    known, cohorts_before = table.people(), len(table.cohorts)
    if morphed and not table.cohorts and work.cohorts:
        _recover_first_cohort(work, config, table, morphed)
        known = table.people()
    for cohort in work.cohorts:
        if new := [subject for subject in cohort if subject.row.identity not in known]:
            earlier = [subject for subject in work.subjects if subject.row.identity in known]
            table.add_cohort(_names(new), _choose(work, config, new, earlier))
            known |= set(_names(new))
    if len(table.cohorts) > cohorts_before:
        table.write(work.folder)
    if not any(pairs for _, pairs in table.cohorts):
        say("There is nothing to morph: no two people share a gender and a split.")
    return table


def _choose(
    work: Workspace, config: Config, new: Sequence[Subject], earlier: Sequence[Subject]
) -> list[tuple[Parent, Parent]]:
    pairs = pair_up(new, config.pairs, config.seed, earlier)
    people = list({subject.row.identity for pair in pairs for subject in pair})
    others = work.ifgs_ids(people) if config.morphs.any_parent and not work.info.imported else {}
    drawn = ((pair, draw_parents(pair, others, config.seed)) for pair in pairs)
    return [((str(a.row.identity), first), (str(b.row.identity), second)) for (a, b), (first, second) in drawn]


def _recover_first_cohort(work: Workspace, config: Config, table: PairTable, morphed: Sequence[str]) -> None:
    """Format 1 had no table. If choosing again would not give the pairs that were morphed, those pairs stand."""
    cohort, shards = work.cohorts[0], max((work.contents.shards(stage) for stage in morphed), key=_images_in)
    ids = is_among("id", (key for _, ids in shards for key in ids))
    columns = ["id", "identity", "parent_a", "identity_b", "parent_b"]
    made = [
        ((row["identity"], row["parent_a"]), (row["identity_b"], row["parent_b"]))
        for row in work.contents.select(ids & pc.field("parent_b").is_valid(), columns).to_pylist()
    ]
    people, chosen = _names(cohort), _choose(work, config, cohort, [])
    made = [pair for pair in made if {pair[0][0], pair[1][0]} <= set(people)]
    if set(made) <= set(chosen) and not work.info.removed and not (work.info.imported and work.info.steps):
        table.add_cohort(people, chosen)
    elif made:
        table.add_cohort(sorted({name for pair in made for name, _ in pair}) if work.info.imported else people, made)


def _names(subjects: Sequence[Subject]) -> list[str]:
    return [str(subject.row.identity) for subject in subjects]


def _images_in(shards: Sequence[tuple[Any, Sequence[str]]]) -> int:
    return sum(len(ids) for _, ids in shards)
