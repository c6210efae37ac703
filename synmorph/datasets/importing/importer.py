"""Store copies of a user's photos as a dataset's shards, all through one encoder."""

import re
import threading
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from os import cpu_count
from pathlib import Path

import cv2
import numpy as np

from synmorph.arrays import Image
from synmorph.datasets.importing.sources import Source, clean_name
from synmorph.datasets.info import DatasetInfo
from synmorph.datasets.manifest import ManifestRow
from synmorph.datasets.shard import Shard, finished_shards, read_shard
from synmorph.errors import FailureToAcquire
from synmorph.faces.alignment import similarity_transform, warp_crop
from synmorph.faces.locator import FaceLocator
from synmorph.faces.photo import read_photo, upright_size
from synmorph.io.folder import Folder
from synmorph.io.png import SourceType, marked_source_type
from synmorph.runtime.progress import progress, say
from synmorph.runtime.seeds import derive_seed

Size = tuple[int, int]
FILES_PER_SHARD = 32
HEADER_BYTES = 1 << 17  # where a file's XMP is looked for


def common_size(sources: Sequence[Source]) -> Size | None:
    """None if size says nothing of the label. Otherwise the usual size of the smallest type, so none is enlarged."""
    sizes: dict[str | None, Counter[Size]] = {}
    for source in sources:
        with suppress(FailureToAcquire):
            size = upright_size(source.file)
            sizes.setdefault(source.method, Counter())[size] += 1
    if len(sizes) < 2 or len(set().union(*sizes.values())) < 2:
        return None
    return min((counted.most_common(1)[0][0] for counted in sizes.values()), key=np.prod)


def synthetic_mark(sources: Sequence[Source]) -> SourceType | None:
    """If any file is marked, all copies are: provenance is never stripped, and must not give the label away."""
    for source in sources:
        with suppress(OSError), source.file.open("rb") as file:
            if mark := marked_source_type(file.read(HEADER_BYTES)):
                return mark
    return None


class Importer:
    def __init__(self, root: Path, prefix: str, folder: Folder, size: Size | None, info: DatasetInfo) -> None:
        self.root, self.prefix, self.folder, self.size, self.info = root, prefix, folder, size, info
        self._threads = threading.local()
        self._by_content: dict[str, ManifestRow] = {}
        self.stored: set[str] = set()
        self._enrolled: set[str | None] = set()

    def store(self, sources: Sequence[Source], straddling: Sequence[Source]) -> None:
        """`sources` come enrolment photos first and morphs last. Finished shards are skipped."""
        batches = {
            f"import-{at:08d}": sources[at : at + FILES_PER_SHARD] for at in range(0, len(sources), FILES_PER_SHARD)
        }
        finished = batches.keys() & finished_shards(self.folder)
        for name in sorted(finished):
            for row, _ in read_shard(self.folder, name)[0]:
                self._remember(row)
        given_roles = {self._id(source.file) for source in sources if source.role}
        todo = [name for name in batches if name not in finished]
        done = sum(len(batches[name]) for name in finished)
        threads = ThreadPoolExecutor(cpu_count())
        try:
            with progress("Importing", len(sources), done) as advance:
                for shard in threads.map(lambda name: self._copy(name, batches[name]), todo):
                    if straddling and shard.name == min(batches):
                        shard.rejections["morph with parents in two splits"] = len(straddling)
                    self._settle(shard, given_roles)
                    advance(len(batches[shard.name]))
        finally:
            threads.shutdown(cancel_futures=True)

    def _copy(self, name: str, sources: Sequence[Source]) -> Shard:
        shard = Shard(self.folder, name, self.info)
        for source in sources:
            try:
                shard.add(self._row(source), self._resized(read_photo(source.file)), {})
            except FailureToAcquire as failure:
                shard.rejections[f"{self._relative(source.file)}: {failure}"] += 1
        return shard

    def _settle(self, shard: Shard, given_roles: set[str]) -> None:
        """What depends on the files before: duplicates, each person's enrolment photo, and parents that were lost."""
        copied, shard.rows = shard.rows, []
        for row in copied:
            if twin := self._by_content.get(row.sha256):
                shard.rejections[f"{row.extra['original']}: a duplicate of {twin.extra['original']}"] += 1
                if row.path != twin.path:
                    self.folder.delete(row.path)
                continue
            if row.kind == "photo" and row.identity and row.identity in self._enrolled and row.id not in given_roles:
                row = replace(row, role="probe")
            parent_a, parent_b = (parent if parent in self.stored else None for parent in (row.parent_a, row.parent_b))
            shard.rows.append(self._remember(replace(row, parent_a=parent_a, parent_b=parent_b)))
        for rejection in shard.rejections:
            say(f"Left out: {rejection}")
        shard.commit()

    def _remember(self, row: ManifestRow) -> ManifestRow:
        self._by_content[row.sha256] = row
        self.stored.add(row.id)
        if row.kind == "photo" and row.role == "enrolment":
            self._enrolled.add(row.identity)
        return row

    def _resized(self, image: Image) -> Image:
        """By the eyes, since the classes of a published set are often framed differently too."""
        if not self.size:
            return image
        if not hasattr(self._threads, "detector"):
            self._threads.detector = FaceLocator()
        width, height = self.size
        eyes = np.array([width / 2, 0.45 * height]) + np.array([[-0.125, 0], [0.125, 0]]) * min(width, height)
        transform = similarity_transform(self._threads.detector.find(image).eyes, eyes)
        return warp_crop(image, transform, self.size, cv2.BORDER_REPLICATE)

    def _row(self, source: Source) -> ManifestRow:
        identity, identity_b = (name and f"{self.prefix}-{name}" for name in (source.identity, source.identity_b))
        return ManifestRow(
            id=self._id(source.file),
            label="morph" if source.method else "bonafide",
            kind="morph" if source.method else "photo",
            role="probe" if source.role == "probe" and not source.method else "enrolment",
            identity=identity,
            split=source.split,
            gender=source.gender,
            identity_b=identity_b if source.method else None,
            method=source.method,
            parent_a=self._id(source.parent_a) if source.parent_a else None,
            parent_b=self._id(source.parent_b) if source.parent_b else None,
            source=self.prefix,
            capture=source.capture,
            medium=source.medium,
            processing="aligned" if self.size else None,
            extra={"original": self._relative(source.file)} | source.extra,
        )

    def _relative(self, file: Path) -> str:
        return clean_name(file.relative_to(self.root) if file.is_relative_to(self.root) else file)

    def _id(self, file: Path) -> str:
        """Safe as a file name anywhere, and the same at every import."""
        name = f"{self.prefix}-{self._relative(file)}"
        readable = re.sub(r"[^A-Za-z0-9]+", "-", name.rpartition(".")[0] or name)[-48:].strip("-")
        return f"{readable or 'photo'}-{derive_seed(name):016x}"[:-6]
