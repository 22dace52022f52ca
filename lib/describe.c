#include "lib/describe.h"

#include "core/print.h"
#include "lib/plan_call.h"
#include "lib/report.h"
#include "rules/whole/describe.h"

static status take_description(const rule *owner, flow *const *inputs, flow **outputs, error *err) {
    (void)outputs;
    return description_make(((plan_call *)owner->state)->found, owner, inputs[0], false, err);
}

/* The statistics go into the report as text, since cJSON would round their numbers. */
static status report_description(request *self, description *found, cJSON *out, error *err) {
    buffer text = {0};
    buffer_append_byte(&text, '[');
    status result = json_print_rows(&found->rows, &self->job, ",", &text, NULL, err);
    text.size -= text.size > 1;
    buffer_append_byte(&text, ']');
    if (!result && !(result = buffer_status(&text, err))) {
        report_add_text(out, "source", self->source.label);
        report_add_text(out, "format", endpoint_format(&self->source)->name);
        report_add_count(out, "rows", found->row_count);
        cJSON_AddRawToObject(out, "columns", buffer_text(&text));
        report_add_notes(out, &self->job);
    }
    buffer_release(&text);
    return result;
}

status describe_source(request *self, const cJSON *document, const into_context *context,
                       cJSON *out, error *err) {
    static const rule_kind last = {"describe", NULL, 1, true, .apply = take_description};
    description found = {0};
    TRY(request_read(self, document, NEEDS_SOURCE | TAKES_RULES, context, err));
    status result = plan_call_inspect(self, context, &last, &found, err);
    if (!result)
        result = report_description(self, &found, out, err);
    description_release(&found);
    return result;
}
