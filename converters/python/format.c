/* How the Python package hands over plain objects: frames, each a little-endian size of eight bytes
 * and a pickled list of rows. Python makes and reads pickles in C, with every type kept. */
#include "converters/rows/rows.h"

static const option_spec read_options[] = {
    {"names", OPTION_TEXT, "A,B,...", "of the columns of tuples (default: the target's)",
     .repeats = true},
    {0},
};

static const option_spec write_options[] = {
    {"row-type", OPTION_CHOICE, "tuple|dict|value", "what a row is (default tuple)"},
    {0},
};

static const node python_node = {
    .name = "python",
    .kind = NODE_BYTES,
    .summary = "rows of Python objects, in the Python package",
    .media_type = "application/octet-stream",
    .read_options = read_options,
    .write_options = write_options,
};

static const edge edges[] = {
    {"python.read", &python_node, &batches_node, 60, .module = "python", .symbol = "python_reader"},
    {"python.write", &batches_node, &python_node, 8, .module = "python", .symbol = "python_writer"},
    {0},
};

const converter python_converter = {(const node *const[]){&python_node, NULL}, edges};
