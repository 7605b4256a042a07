"""Write a minimal xlsx file."""

import zipfile
from xml.sax.saxutils import escape


def write_workbook(path, sheets, merged_range=""):
    main = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    relations = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    package = '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">{}</Relationships>'

    def format_cell(reference, value):
        if isinstance(value, str):
            return f'<c r="{reference}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        return "" if value is None else f'<c r="{reference}"><v>{value}</v></c>'

    with zipfile.ZipFile(path, "w") as archive:
        sheet_elements = ""
        links = ""
        for n, (name, rows) in enumerate(sheets.items(), 1):
            sheet_elements += f'<sheet name="{name}" sheetId="{n}" r:id="s{n}"/>'
            links += f'<Relationship Id="s{n}" Type="{relations}/worksheet" Target="worksheets/sheet{n}.xml"/>'
            cells = [
                "".join(format_cell(f"{'ABC'[x]}{y}", v) for x, v in enumerate(row)) for y, row in enumerate(rows, 1)
            ]
            data = "".join(f'<row r="{y}">{row}</row>' for y, row in enumerate(cells, 1))
            merges = merged_range and f'<mergeCells><mergeCell ref="{merged_range}"/></mergeCells>'
            sheet = f"<worksheet {main}><sheetData>{data}</sheetData>{merges}</worksheet>"
            archive.writestr(f"xl/worksheets/sheet{n}.xml", sheet)
        archive.writestr(
            "xl/workbook.xml", f'<workbook {main} xmlns:r="{relations}"><sheets>{sheet_elements}</sheets></workbook>'
        )
        archive.writestr("xl/_rels/workbook.xml.rels", package.format(links))
        link = f'<Relationship Id="w" Type="{relations}/officeDocument" Target="xl/workbook.xml"/>'
        archive.writestr("_rels/.rels", package.format(link))
    return path
