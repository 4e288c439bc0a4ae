import base64
import io
import random

from PIL import Image

PDF = {"type": "file", "base64": "JVBERi0xLjQKJUVPRg==", "mime_type": "application/pdf"}


def image(width, height, form="PNG", is_noise=False):
    """Noise cannot be compressed."""
    size = (width, height)
    data = random.Random(0).randbytes(3 * width * height) if is_noise else bytes(3 * width * height)
    file = io.BytesIO()
    Image.frombytes("RGB", size, data).save(file, form, compress_level=1)
    return {"type": "image", "base64": base64.b64encode(file.getvalue()).decode(), "mime_type": f"image/{form.lower()}"}
