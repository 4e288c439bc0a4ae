"""Makes one image small enough for a provider, and of a format that it takes."""

import base64
import hashlib
import io
import math
import threading
from collections import OrderedDict
from collections.abc import Collection
from dataclasses import dataclass

from PIL import Image, ImageOps

# Tools return what strangers made, so Pillow's other decoders are not used.
_DECODERS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")
_MOST_PIXELS = 30_000_000  # OpenAI counts patches of 32 by 32 pixels, up to 30,000.
_MOST_DECODED_PIXELS = 120_000_000  # A small file can unpack to gigabytes.
_MOST_REMEMBERED = 64_000_000  # Characters of base64.
_UNREADABLE = (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError)


@dataclass(frozen=True)
class Picture:
    base64: str
    mime_type: str
    size: tuple[int, int]
    original_size: tuple[int, int]


# Every later call of a thread sends the image again, and scaling one takes most of a second.
_redrawn: OrderedDict[tuple[bytes, int, int], Picture] = OrderedDict()
_remembering = threading.Lock()


def fitted_image(data: str, longest_side: int, most_characters: int, formats: Collection[str]) -> Picture | None:
    """`data` is base64, and is kept if it is within the limits. None if it cannot be read."""
    try:
        raw = base64.b64decode(data)
        with Image.open(io.BytesIO(raw), formats=_DECODERS) as image:
            # A camera's JPEG may hold a second picture, and Pillow then gives it another name.
            mime_type = "image/jpeg" if image.format == "MPO" else f"image/{image.format}".lower()
            pixels = image.width * image.height
            scale = min(1, longest_side / max(image.size), math.sqrt(_MOST_PIXELS / pixels))
            if scale == 1 and len(data) <= most_characters and mime_type in formats:
                return Picture(data, mime_type, image.size, image.size)
            if pixels > _MOST_DECODED_PIXELS:
                return None
            key = (hashlib.sha256(raw).digest(), longest_side, most_characters)
            return _redrawn.get(key) or _remember(key, _redraw(image, scale, most_characters))
    except _UNREADABLE:
        return None


def _redraw(image: Image.Image, scale: float, most_characters: int) -> Picture:
    """As PNG, which keeps a screenshot's text sharp, unless it is a photograph or too large that way."""
    form = "JPEG" if image.format in ("JPEG", "MPO") else "PNG"
    upright = ImageOps.exif_transpose(image)
    upright = upright.convert("RGBA" if upright.has_transparency_data else "RGB")
    while True:
        size = (max(1, int(upright.width * scale)), max(1, int(upright.height * scale)))
        data = _encoded(upright.resize(size, Image.Resampling.LANCZOS), form)
        if len(data) <= most_characters:
            return Picture(data, f"image/{form.lower()}", size, upright.size)
        if form == "JPEG":
            scale *= 0.7
        form = "JPEG"


def _encoded(image: Image.Image, form: str) -> str:
    if form == "JPEG" and image.mode == "RGBA":
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    file = io.BytesIO()
    image.save(file, form, quality=85, compress_level=3)
    return base64.b64encode(file.getvalue()).decode()


def _remember(key: tuple[bytes, int, int], picture: Picture) -> Picture:
    with _remembering:
        _redrawn[key] = picture
        while sum(len(one.base64) for one in _redrawn.values()) > _MOST_REMEMBERED:
            _redrawn.popitem(last=False)
    return picture
