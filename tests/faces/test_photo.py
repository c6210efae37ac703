import io
import struct
import warnings
import zlib
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import PIL.Image
import pillow_heif
import pypdfium2
import pytest

from synmorph import FailureToAcquire, SynmorphError
from synmorph.faces.photo import Page, pages_of, photos_in, read_photo, upright_size


@pytest.fixture(scope="module")
def photo(portraits):
    return cv2.resize(portraits[0], (256, 256), interpolation=cv2.INTER_AREA)[:, 20:221].copy()


def saved(picture, format, **options):
    picture.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def difference(a, b):
    assert a.shape == b.shape and a.dtype == np.uint8
    return np.abs(a.astype(int) - b).mean()


@pytest.mark.parametrize(
    ("format", "mode", "tolerance"),
    [
        *[(format, "RGB", 0) for format in ("PNG", "TIFF", "BMP", "PPM", "JPEG2000")],
        *[("JPEG", "RGB", 4), ("WEBP", "RGB", 4), ("PNG", "RGBA", 0), ("PNG", "P", 4)],
        *[("JPEG", "CMYK", 4), ("TIFF", "CMYK", 0)],
    ],
)
def test_every_ordinary_format_reads_as_rgb(photo, format, mode, tolerance):
    picture = PIL.Image.fromarray(photo)
    picture = picture.quantize() if mode == "P" else picture.convert(mode)
    assert difference(read_photo(saved(picture, format)), photo) <= tolerance


@pytest.mark.parametrize("suffix", [".png", ".tif", ".pnm"])
@pytest.mark.parametrize("grey", [False, True])
def test_sixteen_bits_read_as_eight(photo, suffix, grey):
    image = cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY) if grey else photo
    file = cv2.imencode(suffix, (image if grey else image[..., ::-1]).astype(np.uint16) * 257)[1].tobytes()
    assert difference(read_photo(file), read_photo(image)) == 0


def test_what_is_transparent_becomes_white(photo):
    cut_out = np.dstack([photo, np.full(photo.shape[:2], 255, np.uint8)])
    cut_out[:10] = 0
    assert (read_photo(saved(PIL.Image.fromarray(cut_out), "PNG"))[:10] == 255).all()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_a_sideways_photo_with_a_tag_reads_upright(photo, tmp_path, format):
    exif = PIL.Image.Exif()
    exif[274] = 6
    (file := tmp_path / "photo").write_bytes(saved(PIL.Image.fromarray(np.rot90(photo)), format, exif=exif))
    assert difference(read_photo(file), photo) < 4
    assert upright_size(file) == photo.shape[1::-1]


def test_floats_are_right_or_refused(photo):
    assert np.array_equal(read_photo(photo / 255), photo)
    for wrong in (photo.astype(np.float32), photo / 127.5 - 1, photo * np.nan, photo.transpose(2, 0, 1)):
        with pytest.raises(FailureToAcquire):
            read_photo(wrong)


def test_bad_files_are_refused_by_cause(photo, tmp_path):
    jpeg, png = (saved(PIL.Image.fromarray(photo), format) for format in ("JPEG", "PNG"))
    header = b"IHDR" + struct.pack(">II", 9000, 8000) + png[24:29]
    huge = png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    cases = [(jpeg[:-2000], "damaged"), (png[:-2000], "damaged"), (b"hello", "not an image"), (huge, "64 megapixels")]
    for file, cause in [*cases, (b"", "not an image"), (tmp_path / "absent.png", "No such file")]:
        with pytest.raises(FailureToAcquire, match=cause):
            read_photo(file)


def test_a_folder_gives_its_photos_and_passes_over_litter(tmp_path):
    with pytest.raises(SynmorphError, match=f"no photos in {tmp_path}"):
        photos_in(tmp_path)
    wanted = [tmp_path / "Zoë [2] #1" / "a b.JPG", *(tmp_path / name for name in ("a", "b.docx", "c.pdf", "x.Tiff"))]
    litter = (".DS_Store", "Thumbs.db", "._x.jpg", "__MACOSX/y.png", "people.csv", "README", "~$b.docx")
    for file in [*wanted, *(tmp_path / name for name in litter)]:
        file.parent.mkdir(exist_ok=True)
        file.touch()
    assert photos_in(tmp_path) == wanted


def test_a_photo_under_a_tables_name_and_a_broken_link_are_listed(photo, tmp_path):
    PIL.Image.fromarray(photo).save(tmp_path / "a.txt", "JPEG")
    (tmp_path / "b.jpg").symlink_to("b.jpg")
    assert photos_in(tmp_path) == [tmp_path / "a.txt", tmp_path / "b.jpg"]


def test_links_are_followed_and_each_folder_is_walked_once(tmp_path):
    for name in ("set/a/1.jpg", "set/b/2.jpg", "elsewhere/3.jpg", "beside.jpg"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    for link, target in {"a/b": "../b", "b/a": "../a", "a/up": "..", "a/out": "../..", "c": "../elsewhere"}.items():
        (tmp_path / "set" / link).symlink_to(target)
    assert photos_in(tmp_path / "set") == [tmp_path / "set" / name for name in ("a/1.jpg", "b/2.jpg", "c/3.jpg")]


@pytest.mark.parametrize("format", ["TIFF", "PDF", "PNG"])
def test_every_page_is_read_and_none_is_chosen_in_silence(photo, tmp_path, format):
    first, second = PIL.Image.fromarray(photo), PIL.Image.fromarray(255 - photo)
    first.save(file := tmp_path / "scan", format, save_all=True, append_images=[second])
    assert pages_of(file) == [Page(file, 1), Page(file, 2)]
    assert str(Page(file, 2)) == f"{file} (page 2)"
    assert difference(read_photo(Page(file, 1)), photo) < 4
    assert difference(read_photo(Page(file, 2)), 255 - photo) < 4
    for whole, cause in ((file, "has 2 pages"), (file.read_bytes(), "has 2 pages"), (Page(file, 3), "no page 3")):
        with pytest.raises(FailureToAcquire, match=cause):
            read_photo(whole)


@pytest.mark.parametrize("format", ["MPO", "HEIF", "TIFF"])
def test_previews_are_not_pages(photo, tmp_path, format):
    pillow_heif.register_heif_opener()
    preview = PIL.Image.new("RGB", (64, 64))
    preview.encoderinfo = {"tiffinfo": {254: 1}}
    PIL.Image.fromarray(photo).save(file := tmp_path / "photo", format, save_all=True, append_images=[preview])
    assert pages_of(file) == [file]
    assert difference(read_photo(file), photo) < 5 and upright_size(file) == photo.shape[1::-1]


@pytest.mark.parametrize("turn", [0, 90])
@pytest.mark.parametrize("dpi", [72, 300, 437])
def test_a_photo_on_a_pdf_page_keeps_its_pixels(photo, turn, dpi):
    document = pypdfium2.PdfDocument.new()
    page, picture = document.new_page(595, 842), pypdfium2.PdfImage.new(document)
    picture.set_bitmap(pypdfium2.PdfBitmap.from_pil(PIL.Image.fromarray(np.rot90(photo, turn // 90))))
    picture.set_matrix(pypdfium2.PdfMatrix().scale(*np.multiply(picture.get_px_size(), 72 / dpi)).translate(50.3, 99))
    page.insert_obj(picture)
    page.gen_content()
    page.set_rotation(turn)
    document.save(file := io.BytesIO())
    assert difference(read_photo(file.getvalue()), photo) == 0


def test_bad_pdfs_are_refused_by_cause(photo):
    scan = saved(PIL.Image.fromarray(photo), "PDF")
    huge = scan.replace(b"/Width 201\n/Height 256", b"/Width 9000/Height 9000")
    (blank := pypdfium2.PdfDocument.new()).new_page(595, 842)
    blank.save(empty := io.BytesIO())
    for file, cause in ((scan[:900], "damaged"), (huge, "64 megapixels"), (empty.getvalue(), "holds no picture")):
        with pytest.raises(FailureToAcquire, match=cause):
            read_photo(file)


def test_reading_in_threads_leaves_the_callers_warning_filters_alone(photo):
    file, before = saved(PIL.Image.fromarray(photo), "PNG"), list(warnings.filters)
    with ThreadPoolExecutor(8) as threads:
        assert all(list(threads.map(lambda _: read_photo(file).any() and warnings.filters == before, range(200))))
    assert warnings.filters == before
