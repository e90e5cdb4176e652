// Tables that sort by any column and export as CSV, Markdown and LaTeX.
"use strict";
{
  const words = (cell) => cell.textContent.replace(/\s+/g, " ").trim();
  const numeric = (cell) => cell.classList.contains("number");
  const grid = (table) => [...table.rows].filter((row) => !row.hidden).map((row) => [...row.cells]);

  // A spreadsheet runs a cell that starts like a formula, even in quotes.
  const csvCell = (text) => {
    const safe = /^\s*[=+\-@＝＋－＠]|^[\t\r]/.test(text) && !/^[+-]?\d+(\.\d+)?(e[+-]?\d+)?$/.test(text) ? `'${text}` : text;
    return /[",;\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
  };

  // The byte order mark tells Excel that this is UTF-8.
  H.csv = (rows) => "\ufeff" + rows.map((row) => row.map(csvCell).join(",") + "\r\n").join("");

  // Numbers are unrounded, and an interval has two columns of its own.
  const csv = (table) => {
    const [head, ...body] = grid(table);
    const spread = head.map((_, at) => body.some((row) => row[at] && "low" in row[at].dataset));
    const heads = head.map(words).flatMap((name, at) => (spread[at] ? [name, `${name} low`, `${name} high`] : name));
    const rows = body.map((row) => row.flatMap((cell, at) => {
      const { value = words(cell), low = "", high = "" } = numeric(cell) ? cell.dataset : {};
      return spread[at] ? [value, low, high] : value;
    }));
    return H.csv([heads, ...rows]);
  };

  const markdown = (table) => {
    const escape = (text) => text.replace(/[\\`*_[\]|~$#@!&<>]|:(?=\/\/)|(?<=www)\./gi, "\\$&");
    const [head, ...body] = grid(table);
    const [first, ...rest] = [head, ...body].map((row) => row.map((cell) => escape(words(cell))));
    const rule = head.map((cell) => (numeric(cell) ? "--:" : ":--"));
    return [first, rule, ...rest].map((row) => `| ${row.join(" | ")} |\n`).join("");
  };

  const TEX = {
    "\\": "\\textbackslash{}", "~": "\\textasciitilde{}", "^": "\\textasciicircum{}", "<": "\\textless{}",
    ">": "\\textgreater{}", "|": "\\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}",
    "∞": "$\\infty$", "−": "$-$", "≥": "$\\geq$", "≤": "$\\leq$",
  };
  const latex = (table) => {
    const escape = (text) => text.replace(/[\\~^<>|[\]*∞−≥≤&%$#_{}]/g, (sign) => TEX[sign] ?? `\\${sign}`);
    const [head, ...body] = grid(table);
    const line = (row) => `${row.map((cell) => escape(words(cell))).join(" & ")} \\\\`;
    return [
      "% Needs \\usepackage{booktabs}",
      `\\begin{tabular}{${head.map((cell) => (numeric(cell) ? "r" : "l")).join("")}}`,
      "\\toprule", line(head), "\\midrule", ...body.map(line), "\\bottomrule", "\\end{tabular}", "",
    ].join("\n");
  };

  const collator = new Intl.Collator("en", { numeric: true });
  const sort = (table, head) => {
    const was = head.getAttribute("aria-sort");
    const sign = (was ? was === "ascending" : numeric(head)) ? -1 : 1;
    for (const other of head.parentNode.cells) other.removeAttribute("aria-sort");
    head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const order = (a, b) => {
      if (!numeric(head)) return sign * collator.compare(words(a), words(b));
      const [x, y] = [a, b].map((cell) => parseFloat(cell.dataset.value ?? words(cell).replaceAll(",", "")));
      // A missing number goes last in both directions.
      return Number.isNaN(x) - Number.isNaN(y) || sign * (x - y) || 0;
    };
    const cell = (row) => row.cells[head.cellIndex] ?? H.el("td");
    table.tBodies[0].append(...[...table.tBodies[0].rows].sort((a, b) => order(cell(a), cell(b))));
  };

  const enhance = (box) => {
    const table = box.querySelector("table"), name = box.dataset.name;
    Object.assign(table.parentNode, { tabIndex: 0, role: "group", ariaLabel: name });
    for (const head of table.tHead.rows[0].cells) {
      head.append(H.el("button", { type: "button", onclick: () => sort(table, head) }, [...head.childNodes]));
    }
    box.append(H.exports(name, {
      CSV: () => H.download(`${name}.csv`, csv(table), "text/csv"),
      Markdown: () => H.download(`${name}.md`, markdown(table), "text/markdown"),
      LaTeX: () => H.download(`${name}.tex`, latex(table), "application/x-tex"),
    }));
    return box;
  };

  H.cell = (value, text, low, high, format) => H.el("td",
    { class: "number", "data-value": Number.isFinite(value) ? value : "", "data-low": low, "data-high": high },
    text, low != null && [" ", H.el("small", {}, `(${H.span(low, high, format)})`)]);

  H.estimate = ({ value, low, high }, format = H.number) => H.cell(value, format(value), low, high, format);

  H.table = (name, text, numbers, rows) => {
    const kind = (at) => ({ class: at >= text.length && "number" });
    const cell = (content, at) => (content instanceof HTMLTableCellElement ? content
      : at ? H.el("td", kind(at), content) : H.el("th", { scope: "row" }, content));
    const heads = [...text, ...numbers].map((head, at) => H.el("th", { scope: "col", ...kind(at) }, head));
    const body = H.el("tbody", {}, rows.map((row) => H.el("tr", {}, row.map(cell))));
    const table = H.el("table", {}, H.el("thead", {}, H.el("tr", {}, heads)), body);
    return enhance(H.el("div", { class: "table", "data-name": name }, H.el("div", { class: "scroll" }, table)));
  };

  document.querySelectorAll(".table").forEach(enhance);
}
