// Bundles the console into one page, and writes the content security policy that allows just that page.
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

/** @param {string} entry */
async function bundle(entry) {
  const options = { bundle: true, minify: true, write: false, format: "esm", legalComments: "none" };
  const { outputFiles } = await build({ ...options, entryPoints: [entry], absWorkingDir: import.meta.dirname });
  return outputFiles[0].text;
}

/** @param {string} text */
const hash = (text) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

const [script, style] = await Promise.all([bundle("src/main.tsx"), bundle("src/style/index.css")]);
const icon = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24"><rect width="24" height="24" rx="6" fill="#2b5fd0"/><path d="M16 7h-5.5a2.5 2.5 0 0 0 0 5h3a2.5 2.5 0 0 1 0 5H8" fill="none" stroke="#fff" stroke-width="2.2" stroke-linecap="round"/></svg>`;
/** @param {string} name */
const licence = (name) =>
  `${name}\n\n${readFileSync(new URL(`node_modules/${name}/LICENSE`, import.meta.url), "utf8")}`;
const page = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Sprag</title>
<link rel="icon" href="data:image/svg+xml,${encodeURIComponent(icon)}">
<style>${style}</style>
<body>
<noscript>Sprag's console needs JavaScript.</noscript>
<script type="module">${script}</script>
</html>
<!--
This page contains these libraries.

${["preact", "lucide-preact"].map(licence).join("\n")}-->
`;
const policy = [
  "default-src 'none'",
  `script-src ${hash(script)}`,
  `style-src ${hash(style)}`,
  "connect-src 'self'",
  "img-src data:",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
];
writeFileSync(new URL("dist/index.html", import.meta.url), page);
writeFileSync(new URL("dist/policy.txt", import.meta.url), `${policy.join("; ")}\n`);
