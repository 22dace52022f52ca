/* The web page, whose files are built into the daemon. */
#include "server/exchange.h"

EMBED(index_html, "server/page/index.html");
EMBED(icon_svg, "server/page/icon.svg");
EMBED(page_css, "server/page/page.css");
EMBED(cards_css, "server/page/cards.css");
EMBED(graph_css, "server/page/graph.css");
EMBED(api_js, "server/page/api.js");
EMBED(convert_js, "server/page/convert.js");
EMBED(dom_js, "server/page/dom.js");
EMBED(formats_js, "server/page/formats.js");
EMBED(graph_js, "server/page/graph.js");
EMBED(jobs_js, "server/page/jobs.js");
EMBED(main_js, "server/page/main.js");
EMBED(options_js, "server/page/options.js");
EMBED(table_js, "server/page/table.js");
EMBED(upload_js, "server/page/upload.js");

#define STYLE "text/css; charset=utf-8"
#define SCRIPT "text/javascript; charset=utf-8"

/* Trusted Types without a policy: the browser refuses to make markup of any string, so a cell
 * stays text whatever the scripts do. */
#define POLICY                                                                                     \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "                    \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "            \
    "require-trusted-types-for 'script'; trusted-types 'none'"

static const struct {
    const char *name;
    const char *media_type;
    const char *text;
} files[] = {
    {"", "text/html; charset=utf-8", index_html},
    {"icon.svg", "image/svg+xml", icon_svg},
    {"page.css", STYLE, page_css},
    {"cards.css", STYLE, cards_css},
    {"graph.css", STYLE, graph_css},
    {"api.js", SCRIPT, api_js},
    {"convert.js", SCRIPT, convert_js},
    {"dom.js", SCRIPT, dom_js},
    {"formats.js", SCRIPT, formats_js},
    {"graph.js", SCRIPT, graph_js},
    {"jobs.js", SCRIPT, jobs_js},
    {"main.js", SCRIPT, main_js},
    {"options.js", SCRIPT, options_js},
    {"table.js", SCRIPT, table_js},
    {"upload.js", SCRIPT, upload_js},
};

status page_send(exchange *self) {
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (strcmp(files[i].name, self->item) != 0)
            continue;
        exchange_add_header(self, "Content-Security-Policy", POLICY);
        return reply_text(self, MHD_HTTP_OK, files[i].media_type, files[i].text);
    }
    return exchange_refuse(self, MHD_HTTP_NOT_FOUND, "the page has no such file");
}
