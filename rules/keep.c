#include "rules/flow.h"

status flow_keep(flow *in, flow **out, error *err) {
    (void)in;
    (void)out;
    return FAIL(err, STATUS_UNIMPLEMENTED, "rows cannot be kept");
}
