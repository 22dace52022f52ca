"""Workbooks made by hand, for what the usual libraries do not write."""

import io
import zipfile

MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
STRICT_MAIN = "http://purl.oclc.org/ooxml/spreadsheetml/main"
STRICT_LINKS = "http://purl.oclc.org/ooxml/officeDocument/relationships"
PACKAGE = "http://schemas.openxmlformats.org/package/2006"
KINDS = "application/vnd.openxmlformats-officedocument.spreadsheetml"


def relations(*targets):
    items = "".join(
        f'<Relationship Id="rId{i}" Type="{LINKS}/{kind}" Target="{path}"/>'
        for i, (kind, path) in enumerate(targets, 1)
    )
    return f'<Relationships xmlns="{PACKAGE}/relationships">{items}</Relationships>'


def parts(rows, strings=(), formats=(), settings="", after=""):
    """A workbook of one sheet. Style N has format N, from 1: a code or a built-in number."""
    codes = "".join(
        f'<numFmt numFmtId="{200 + i}" formatCode="{code}"/>'
        for i, code in enumerate(formats)
        if isinstance(code, str)
    )
    styles = "".join(
        f'<xf numFmtId="{200 + i if isinstance(code, str) else code}"/>'
        for i, code in enumerate(formats)
    )
    named = [("worksheet", "sheet.xml"), ("styles", "styles.xml"), ("sharedStrings", "text.xml")]
    types = "".join(
        f'<Override PartName="/xl/{path}" ContentType="{KINDS}.{kind}+xml"/>'
        for kind, path in [*named, ("sheet.main", "workbook.xml")]
    )
    items = "".join(f"<si>{each}</si>" for each in strings)
    return {
        "[Content_Types].xml": f'<Types xmlns="{PACKAGE}/content-types">{types}</Types>',
        "_rels/.rels": relations(("officeDocument", "xl/workbook.xml")),
        "xl/_rels/workbook.xml.rels": relations(*named),
        "xl/workbook.xml": f'<workbook xmlns="{MAIN}" xmlns:r="{LINKS}">{settings}<sheets>'
        '<sheet name="Data" sheetId="1" r:id="rId1"/></sheets></workbook>',
        "xl/styles.xml": f'<styleSheet xmlns="{MAIN}"><numFmts>{codes}</numFmts>'
        "<fonts><font/></fonts><fills><fill><patternFill/></fill></fills><borders><border/></borders>"
        f'<cellXfs><xf numFmtId="0"/>{styles}</cellXfs></styleSheet>',
        "xl/text.xml": f'<sst xmlns="{MAIN}">{items}</sst>',
        "xl/sheet.xml": f'<worksheet xmlns="{MAIN}">'
        f"<sheetData>{rows}</sheetData>{after}</worksheet>",
    }


def pack(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def unpack(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def inline(text):
    return f'<c t="inlineStr"><is><t>{text}</t></is></c>'


def one_column(*cells, **more):
    return pack(parts("".join(f"<row>{each}</row>" for each in [inline("a"), *cells]), **more))


def for_openpyxl(path):
    """openpyxl knows no strict workbooks, and looks for some parts only under their usual names."""
    members = {
        name: content.replace(STRICT_MAIN.encode(), MAIN.encode()).replace(
            STRICT_LINKS.encode(), LINKS.encode()
        )
        for name, content in unpack(path).items()
    }
    for name in list(members):
        if name.endswith("styles.xml"):
            members.setdefault("xl/styles.xml", members[name])
    members.setdefault("xl/sharedStrings.xml", f'<sst xmlns="{MAIN}"/>')
    return io.BytesIO(pack(members))
