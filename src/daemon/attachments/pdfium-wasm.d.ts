/** The bundler puts the file's bytes into the extractor. */
declare module "@embedpdf/pdfium/pdfium.wasm" {
  const bytes: Uint8Array<ArrayBuffer>;
  export default bytes;
}
