"""Store copies of a user's photos as a dataset's shards, all through one encoder."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from synmorph.datasets.dataset import Dataset
from synmorph.datasets.importing import rejections
from synmorph.datasets.importing.originals import ALIGNED, imported_folders, read_original
from synmorph.datasets.importing.plan import Plan, Request, list_photos, plan_import
from synmorph.datasets.importing.sources import ORIGINAL, ORIGINAL_SHA256, Source
from synmorph.datasets.importing.stored import StoredPhotos
from synmorph.datasets.info import INFO
from synmorph.datasets.manifest import ManifestRow
from synmorph.datasets.publish import publish
from synmorph.datasets.purging import editing
from synmorph.datasets.shard import Shard
from synmorph.errors import FailureToAcquire, SynmorphError
from synmorph.io.folder import Folder
from synmorph.runtime.progress import progress, say
from synmorph.runtime.threads import map_in_threads

FILES_PER_SHARD = 32


def run_import(request: Request, folder: Folder) -> Dataset:
    """Make a dataset of the photos, or add to one those that it lacks."""
    if folder.is_local and Path(folder.location).resolve().is_relative_to(request.photos.resolve()):
        raise SynmorphError(f"{folder} lies inside {request.photos}, which is left untouched. Choose another folder.")
    if is_new := not folder.exists(INFO):
        folder.require_empty()
    listing = list_photos(request)
    # A new dataset is planned before its folder is made, so that a refusal leaves nothing behind.
    plan = plan_import(request, listing, StoredPhotos(folder)) if is_new else None
    with editing(folder):
        if plan and folder.exists(INFO):
            raise SynmorphError(f"Another process has just made a dataset in {folder}. Run this again to add to it.")
        return Importer(plan or plan_import(request, listing, StoredPhotos(folder))).run()


class Importer:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.folder, self.info = plan, plan.stored.folder, plan.info
        self._ids = {source.file: source.id for source in reversed(plan.sources)}
        self._given_roles = {source.id for source in plan.sources if source.role}
        self._by_pixels: dict[str, ManifestRow] = {}
        self._stored: set[str] = set()
        self._enrolled: set[str | None] = set()
        for row in plan.stored.rows:
            self._remember(row)

    def run(self) -> Dataset:
        plan, info, before = self.plan, self.info, len(self.plan.stored.published)
        if not plan.stored.info:
            info.write(self.folder)
        left_out = rejections.announce(plan.left_out) + self._store(before)
        if not self._stored and not plan.stored.shards and not info.steps:
            self.folder.delete(INFO)
            raise SynmorphError(f"None of the files in {plan.request.photos} could be imported.")
        info.rejections = rejections.after_import(info.rejections, {source.name for source in plan.sources}, left_out)

        added = len(self._stored) - before
        if plan.stored.unpublished and info.steps and info.steps[-1].get("before") == before:
            info.steps.pop()  # this very import, interrupted between writing its step and writing the manifest
        if added or plan.request.photos not in imported_folders(info):
            info.steps.append(plan.request.step(before, added))
        if before:
            say(f"{added:,} photos are new." if added else "No photo is new, and stored photos keep their splits.")
        return publish(self.folder, info)

    def _store(self, before: int) -> Counter[str]:
        """Copy the photos that are not stored yet, and return the failures."""
        stored, batches = self.plan.stored, {}
        # An interrupted import's photos keep their places, so that it gives the same shards when it resumes.
        waiting = [source for source in self.plan.sources if not source.stored or source.id in stored.unpublished]
        for start in range(0, len(waiting), FILES_PER_SHARD):
            name = f"import-{before:08d}-{start:08d}"
            while name in stored.shards:
                name += "+"
            batches[name] = [source for source in waiting[start : start + FILES_PER_SHARD] if not source.stored]

        failures, left = Counter[str](), sum(map(len, batches.values()))
        shards = map_in_threads(lambda name: self._copy(name, batches[name]), batches)
        with closing(shards), progress("Importing", len(waiting), len(waiting) - left) as advance:
            for shard in shards:
                self._resolve(shard)
                for failure in shard.rejections:
                    say(f"Left out: {failure}")
                failures += shard.rejections
                shard.rejections.clear()  # they name files, so only `dataset.json` keeps them
                if shard.rows:
                    shard.commit()
                advance(len(batches[shard.name]))
        return failures

    def _copy(self, name: str, sources: Sequence[Source]) -> Shard:
        shard, info = Shard(self.folder, name, self.info), self.info
        for source in sources:
            try:
                image = read_original(source.photo, self.plan.size)
            except FailureToAcquire as failure:
                shard.rejections[f"{source.name}: {failure}"] += 1
                continue
            # A removed picture may come back in a file with other bytes.
            if not info.removed or not info.is_removed(hashlib.sha256(info.encoder(image)).hexdigest()):
                shard.add(self._row(source), image, {})
        return shard

    def _resolve(self, shard: Shard) -> None:
        """Decide what depends on earlier files: duplicates, each person's enrolment photo, and parents that failed."""
        copied, shard.rows = shard.rows, []
        for row in copied:
            if twin := self._by_pixels.get(row.sha256):
                shard.rejections[f"{row.extra[ORIGINAL]}: a duplicate of {twin.extra[ORIGINAL]}"] += 1
                if row.path != twin.path:
                    self.folder.delete(row.path)
                continue
            if row.kind == "photo" and row.identity in self._enrolled and row.id not in self._given_roles:
                row = replace(row, role="probe")
            a, b = (parent if parent in self._stored else None for parent in (row.parent_a, row.parent_b))
            shard.rows.append(row := replace(row, parent_a=a, parent_b=b))
            self._remember(row)

    def _remember(self, row: ManifestRow) -> None:
        self._by_pixels[row.sha256] = row
        self._stored.add(row.id)
        if row.kind == "photo" and row.role == "enrolment" and row.identity:
            self._enrolled.add(row.identity)

    def _row(self, source: Source) -> ManifestRow:
        prefix = str(self.plan.request.source)
        identity, identity_b = (name and f"{prefix}-{name}" for name in (source.identity, source.identity_b))
        parent_a, parent_b = (self._ids.get(file) if file else None for file in (source.parent_a, source.parent_b))
        return ManifestRow(
            id=source.id,
            label="morph" if source.method else "bonafide",
            kind="morph" if source.method else "photo",
            role="probe" if source.role == "probe" and not source.method else "enrolment",
            identity=identity,
            split=source.split,
            gender=source.gender,
            identity_b=identity_b,
            method=source.method,
            parent_a=parent_a,
            parent_b=parent_b,
            source=prefix,
            capture=source.capture,
            medium=source.medium,
            processing=ALIGNED if self.plan.size else None,
            extra={ORIGINAL: source.name, ORIGINAL_SHA256: source.content} | source.extra,
        )
