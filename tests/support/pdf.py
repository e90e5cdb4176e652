"""Small PDFs, written by hand so that a test decides the order in which their text is stored."""

_PICTURE = "q 600 0 0 800 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID ff> EI Q"
_LOCK = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'ab' * 32}> /U <{'cd' * 32}> >> /ID [<01> <01>]"
SCAN = None
"""A page that is only a picture."""


def lines(texts, left=50, top=700, size=10):
    return [(left, top - at * size * 1.2, size, text) for at, text in enumerate(texts)]


def write_pdf(path, *pages, locked=False, title=""):
    """A page is a list of (left, baseline, font size, text)."""
    kids = " ".join(f"{5 + 2 * at} 0 R" for at in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
        f"<< /Title ({title}) >>",
    ]
    for page in pages:
        drawn = _PICTURE if page is SCAN else "\n".join("BT {} {} Td /F {} Tf ({}) Tj ET".format(*one) for one in page)
        uses = f"/Contents {len(objects) + 2} 0 R /Resources << /Font << /F 3 0 R >> >>"
        objects.append(f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] {uses} >>")
        objects.append(f"<< /Length {len(drawn)} >>\nstream\n{drawn}\nendstream")
    text, index = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        index += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{content}\nendobj\n"
    trailer = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R /Info 4 0 R {_LOCK * locked} >>"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(f"{text}{index}{trailer}\nstartxref\n{len(text)}\n%%EOF\n".encode("ascii"))
    return path
