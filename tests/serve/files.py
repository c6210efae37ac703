import io

import PIL.Image


def tiff(*photos):
    """Join image files into one TIFF with a page for each."""
    first, *others = (PIL.Image.open(io.BytesIO(photo)) for photo in photos)
    first.save(file := io.BytesIO(), "TIFF", save_all=True, append_images=others)
    return file.getvalue()
