"""Import and export on object storage. The tests beside the importer and the exporter stop them at every write."""

import pytest

import synmorph
from synmorph import SynmorphError
from synmorph.datasets.exporting.record import ExportRecord
from synmorph.io import lock, object_storage
from synmorph.io.folder import Folder
from tests.cluster.test_s3 import bucket  # noqa: F401
from tests.datasets.test_import import write_photos


def test_a_dataset_on_s3_grows_and_its_export_there_resumes(bucket, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setattr(lock, "SETTLE_S", 0)
    dataset, out = f"{bucket}/imported", Folder(f"{bucket}/shared set")
    for names in (("ann/1.png", "bea/1.png"), ("ann/2.png", "cy/1.png")):
        synmorph.import_photos(write_photos(tmp_path / "lab", *names), dataset)
    assert synmorph.verify(dataset).ok

    upload, images = object_storage.upload, []

    def upload_two_images(files, path, data):
        images.extend([path] * path.endswith(".jpg"))
        if path in images[2:]:
            raise SynmorphError("The bucket is full.")
        upload(files, path, data)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(SynmorphError, match="bucket is full"):
        patch.setattr(object_storage, "upload", upload_two_images)
        synmorph.export(dataset, str(out), "imagefolder", jpeg=90)
    assert not ExportRecord.read(out).finished

    for place in (out, local := Folder(tmp_path / "local")):
        assert synmorph.export(dataset, str(place), "imagefolder", jpeg=90) == 4
    names = [name for name in local.list(recursive=True) if name != lock.LOCK]
    assert out.list(recursive=True) == names and list(out.read_many(names)) == list(local.read_many(names))
