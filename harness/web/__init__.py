"""What every HTML page shares: the frame, the stylesheet, tables that sort and export, and plots.

    from harness import web

    HERE = Path(__file__).parent
    page = web.Page(HERE / "audit.html.jinja", scripts=[HERE / "audit.js"])  # styles=[...] adds stylesheets
    page.write(out / "audit.html", {"title": "Audit", ...}, data={...})      # one file, with its assets inside
    html = page.render({"title": "Audit", ...}, data={...})                  # the same, as text

    page.copy_assets(site / "assets")                                        # a site: one copy of the assets,
    page.write(site / "a/b.html", {...}, assets="../assets")                 # to which each page links

A template may include the files beside it. It extends the frame, which needs `title`, and whose blocks are `nav` (links
in the top bar), `main`, `footer` and `data` (further `{{ value | json_script("id") }}` blocks):

    {% extends "page.html.jinja" %}
    {% import "parts.html.jinja" as parts %}
    {% block main %}
      <header class="hero"><p class="eyebrow">Card</p><h1>{{ title }}</h1><p class="answer">One sentence.</p></header>
      {{ parts.notes(warnings) }}
      <section id="scores"><h2>Scores</h2><p class="lede">How to read them.</p>
        <div id="plot"></div>
        {% call parts.table("scores", ["System"], ["MCC"]) %}{# file name, text columns, number columns #}
          <tr><th scope="row">{{ name }}</th>{{ parts.estimate(estimate) }}</tr>
        {% endcall %}
      </section>
    {% endblock %}

Values are escaped, and an undefined name is an error. The filters `number`, `span` and `p_value` format as the terminal
does; `percent` and `thousands` do as they say. The page's policy allows no outside request, no inline script and no
`style` attribute, so use the classes in style.css (card, grid, tiles, controls, badge, facts, text, muted, scroll).

A page's script has `Plot` and `d3` (unless `plots=False`), and `H`:

    H.data()                                  the `data` that was passed; H.data("id") reads another block
    H.el("a", {href, onclick}, "text", node)  an element; strings become text, never markup
    H.table(name, textHeads, numberHeads, rows)  like parts.table; a cell is text, a node, H.cell(…) or H.estimate(…)
    H.figure(host, name, width => svg)        a figure that follows its width and exports as SVG; returns its redraw
    H.figure(…, () => ({title, key}))         with a title for the download, and a key of [text, colour] pairs
    H.labels(names, pixels)                   names wrapped for an axis: {text(at), width, height}
    H.plot(options)                           Plot.plot in the house style; use it in place of Plot.plot
    H.intervals(rows, {width, label, reference, domain})  the interval plot of [{name, value, low, high, colour}]
    H.tile(name, figure, remark)              one figure in a list of class "tiles"
    H.copy(() => text)                        a Copy button and its status line
    H.colour(i), H.number(x), H.percent(x), H.download(name, text, type), H.csv(rows of text)
"""

from harness.web.page import Page, check_report_path, json_script

__all__ = ["Page", "check_report_path", "json_script"]
