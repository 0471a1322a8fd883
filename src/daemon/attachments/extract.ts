import { readFile } from "node:fs/promises";
import { init } from "@embedpdf/pdfium";
import mammoth from "mammoth";
import { messageOf } from "../../base/errors.ts";
import { htmlToText } from "../../tools/html.ts";

/* A program of its own: `extract pdf|docx FILE` prints a document's text. */

const WRONG_PASSWORD = 4;
const ANNOTATION = { link: 2, popup: 16, formField: 20 };

/** Converts by way of HTML, since mammoth's plain text drops line breaks, footnotes, links and the shape of tables. */
async function textOfDocx(buffer: Buffer): Promise<string> {
  const { value } = await mammoth.convertToHtml(
    { buffer },
    {
      styleMap: ["comment-reference => sup"],
      convertImage: mammoth.images.imgElement(async () => ({ src: "" })),
    },
  );
  return htmlToText(value.replace(/ <a href="#\w+-ref-\d+">↑<\/a>/g, ""));
}

/**
 * A PDF's text, with the form values, links and comments that lie on top of it. PDFium reads it, since it carries the
 * character maps for Chinese, Japanese and Korean. Only pages are freed, since the process ends with the document.
 */
async function textOfPdf(bytes: Buffer): Promise<string> {
  const pdf = await init({ wasmBinary });
  pdf.PDFiumExt_Init();
  const { malloc } = pdf.pdfium.wasmExports;
  /** PDFium tells a string's size in bytes when it is given no room, and writes it when it is. */
  const stringFrom = (write: (at: number, size: number) => number, read = pdf.pdfium.UTF16ToString) => {
    const size = write(0, 0);
    const at = malloc(size);
    return write(at, size) > 0 ? read(at) : "";
  };

  const data = malloc(bytes.length);
  (pdf.pdfium as unknown as { HEAPU8: Uint8Array }).HEAPU8.set(bytes, data);
  const document = pdf.FPDF_LoadMemDocument(data, bytes.length, "");
  if (!document)
    throw new Error(
      pdf.FPDF_GetLastError() === WRONG_PASSWORD ? "It needs a password." : "Invalid PDF structure.",
    );
  const form = pdf.PDFiumExt_InitFormFillEnvironment(document, pdf.PDFiumExt_OpenFormFillInfo());

  function describe(annotation: number): string {
    const kind = pdf.FPDFAnnot_GetSubtype(annotation);
    if (kind === ANNOTATION.formField) {
      const name = stringFrom((at, size) => pdf.FPDFAnnot_GetFormFieldName(form, annotation, at, size));
      const value = stringFrom((at, size) => pdf.FPDFAnnot_GetFormFieldValue(form, annotation, at, size));
      return `[Form field ${name}: ${value || "(empty)"}]`;
    }
    if (kind === ANNOTATION.link) {
      const action = pdf.FPDFLink_GetAction(pdf.FPDFAnnot_GetLink(annotation));
      const url = stringFrom(
        (at, size) => pdf.FPDFAction_GetURIPath(document, action, at, size),
        pdf.pdfium.UTF8ToString,
      );
      return url && `[Link: ${url}]`;
    }
    const comment = stringFrom((at, size) => pdf.FPDFAnnot_GetStringValue(annotation, "Contents", at, size));
    return comment && kind !== ANNOTATION.popup ? `[Comment: ${comment}]` : "";
  }

  function textOfPage(index: number): string {
    const page = pdf.FPDF_LoadPage(document, index);
    if (!page) return `[Page ${index + 1} is damaged]`;
    const characters = pdf.FPDFText_LoadPage(page);
    const count = pdf.FPDFText_CountChars(characters);
    const at = malloc(2 * (count + 1));
    // PDFium marks a hyphen at the end of a line with U+FFFE.
    const text =
      pdf.FPDFText_GetText(characters, 0, count, at) > 0
        ? pdf.pdfium.UTF16ToString(at).replaceAll("\uFFFE", "-")
        : "";
    const notes = Array.from({ length: pdf.FPDFPage_GetAnnotCount(page) }, (_, n) =>
      describe(pdf.FPDFPage_GetAnnot(page, n)),
    );
    pdf.FPDFText_ClosePage(characters);
    pdf.FPDF_ClosePage(page);
    // Each button of a radio group repeats the group's value.
    return [text, ...new Set(notes)].filter(Boolean).join("\n").trim();
  }

  const pages = Array.from({ length: pdf.FPDF_GetPageCount(document) }, (_, index) => textOfPage(index));
  if (pages.every((text) => text === "")) return "";
  return pages
    .map((text, index) => text || `[Page ${index + 1} holds no text; it may be a scan]`)
    .join("\n\n");
}

try {
  const [format, path = ""] = process.argv.slice(2);
  process.stdout.write(await (format === "docx" ? textOfDocx : textOfPdf)(await readFile(path)));
} catch (error) {
  process.stderr.write(`${messageOf(error).slice(0, 200)}\n`);
  process.exitCode = 1;
}

import wasmBinary from "@embedpdf/pdfium/pdfium.wasm" with { type: "bytes" };
