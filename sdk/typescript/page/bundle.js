// Builds the script that the gateway embeds, so that `go install` needs no Node.js.

import { build } from "esbuild";

await build({
  entryPoints: ["page/main.ts"],
  outfile: "../../edge-gateway/internal/httpserver/page/page.js",
  bundle: true,
  minify: true,
  lineLimit: 500,
  format: "esm",
  target: "es2022",
  banner: {
    js: "// Code generated from sdk/typescript/page by `npm run page`. DO NOT EDIT.\n// It includes @bufbuild/protobuf, (c) Buf Technologies, Inc. and Google Inc., under Apache-2.0 and BSD-3-Clause.",
  },
});
