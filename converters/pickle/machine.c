/* The stack machine that a pickle is a program for. Python's pickletools lists its codes. */
#include "converters/pickle/pickle.h"

#include "core/memory.h"
#include "core/number.h"
#include "core/utf8.h"

#define BLOCK_BYTES (32 * KIB)
#define LIMIT_NUMBER_BYTES 48

typedef struct pickle_block {
    struct pickle_block *earlier;
    size_t free_bytes;
    _Alignas(16) char bytes[];
} pickle_block;

/* After a fault every step is harmless and gives `none`, so only the main loop checks. */
typedef struct machine {
    pickle *out;
    const char *at;
    const char *end;
    size_t copy_allowance_bytes;
    buffer stack; /* pickle_value pointers */
    buffer marks; /* size_t depths */
    buffer memo;  /* pickle_value pointers */
    pickle_value *none;
    const char *fault;
    bool exhausted;
} machine;

static pickle_value *fail(machine *self, const char *why) {
    if (!self->fault)
        self->fault = why;
    return self->none;
}

static void *allocate(machine *self, size_t size) {
    size = (size + 15) / 16 * 16;
    pickle_block *block = self->out->blocks;
    if (!block || block->free_bytes < size) {
        size_t room = LARGER(size, SMALLER(BLOCK_BYTES, 256 + (size_t)(self->end - self->at) * 16));
        if (!(block = memory_resize(NULL, 1, sizeof *block + room))) {
            self->exhausted = true;
            return NULL;
        }
        *block = (pickle_block){self->out->blocks, room};
        self->out->blocks = block;
    }
    block->free_bytes -= size;
    return block->bytes + block->free_bytes;
}

static pickle_value *make(machine *self, pickle_value value) {
    pickle_value *made = allocate(self, sizeof *made);
    if (!made)
        return self->none;
    *made = value;
    return made;
}

static size_t depth(const machine *self) {
    return self->stack.size / sizeof(pickle_value *);
}

static void push(machine *self, pickle_value *value) {
    buffer_append(&self->stack, &value, sizeof value);
}

static pickle_value *top(machine *self) {
    return depth(self) ? ((pickle_value **)self->stack.data)[depth(self) - 1]
                       : fail(self, "its stack is empty");
}

static pickle_value *pop(machine *self) {
    pickle_value *value = top(self);
    self->stack.size -= depth(self) ? sizeof value : 0;
    return value;
}

/* How many values lie above the latest mark, which is removed. */
static size_t marked_count(machine *self) {
    if (!self->marks.size) {
        fail(self, "a mark is missing");
        return 0;
    }
    self->marks.size -= sizeof(size_t);
    size_t mark = load_64(self->marks.data + self->marks.size);
    return depth(self) - SMALLER(mark, depth(self));
}

/* Takes values off the stack, and adds them to `to`, or else to the value beneath them. Items that
 * an object is given are dropped, since nothing looks into an unknown class. */
static void gather(machine *self, pickle_value *to, pickle_kind kind, size_t count) {
    if (count > depth(self) || (kind == PICKLE_DICT && count % 2)) {
        fail(self, "items are missing");
        return;
    }
    self->stack.size -= count * sizeof to;
    if (!to && (to = top(self))->kind == PICKLE_OBJECT)
        return;
    if (to->kind != kind)
        fail(self, "items are added to what cannot have them");
    if (to->kind != kind || !count)
        return;
    if (to->size + count > to->capacity) {
        size_t capacity = LARGER(to->size + count, 2 * to->capacity);
        pickle_value **items = allocate(self, capacity * sizeof *items);
        if (!items)
            return;
        if (to->size)
            memcpy(items, to->items, to->size * sizeof *items);
        to->items = items;
        to->capacity = capacity;
    }
    memcpy(to->items + to->size, self->stack.data + self->stack.size, count * sizeof to);
    to->size += (uint32_t)count;
}

static pickle_value *collect(machine *self, pickle_kind kind, size_t count) {
    pickle_value *made = make(self, (pickle_value){.kind = kind});
    gather(self, made, kind, count);
    return made;
}

static pickle_value take(machine *self, uint64_t size) {
    if (size > (size_t)(self->end - self->at)) {
        fail(self, "it is cut short");
        size = 0;
    }
    self->at += size;
    return (pickle_value){PICKLE_BYTES, (uint32_t)size, .text = self->at - size};
}

static uint64_t take_unsigned(machine *self, size_t width) {
    pickle_value bytes = take(self, width);
    uint64_t value = 0;
    memcpy(&value, bytes.text, bytes.size);
    return value;
}

static pickle_value take_counted(machine *self, size_t width) {
    return take(self, take_unsigned(self, width));
}

static pickle_value take_line(machine *self) {
    const char *stop = memchr(self->at, '\n', (size_t)(self->end - self->at));
    pickle_value line = take(self, stop ? (size_t)(stop - self->at) : UINT64_MAX);
    take(self, 1);
    return line;
}

static pickle_value *make_integer(machine *self, pickle_kind kind, int128 value) {
    return make(self, (pickle_value){kind, .integer = value});
}

/* A string of Python 2 that is not UTF-8 stays bytes. */
static pickle_value *make_text(machine *self, pickle_value bytes, bool may_be_bytes) {
    if (utf8_valid_size(bytes.text, bytes.size, SIMD_PORTABLE) == bytes.size)
        bytes.kind = PICKLE_TEXT;
    else if (!may_be_bytes)
        return fail(self, "a text holds half of a surrogate pair, which UTF-8 cannot");
    return make(self, bytes);
}

static pickle_value *make_long(machine *self, pickle_value bytes) {
    if (bytes.size > sizeof(int128))
        return fail(self, "an integer has more than 128 bits");
    int128 value = bytes.size && bytes.text[bytes.size - 1] & 0x80 ? -1 : 0;
    memcpy(&value, bytes.text, bytes.size);
    return make_integer(self, PICKLE_INTEGER, value);
}

static pickle_value spelt_number(machine *self, pickle_kind kind) {
    pickle_value line = take_line(self);
    pickle_value value = {.kind = kind};
    char padded[LIMIT_NUMBER_BYTES + BUFFER_PADDING] = {0};
    size_t size = line.size - (line.size && line.text[line.size - 1] == 'L');
    memcpy(padded, line.text, SMALLER(size, LIMIT_NUMBER_BYTES));
    number spelt;
    if (kind == PICKLE_FLOAT && non_finite_parse(padded, strlen(padded), &value.real))
        return value;
    if (size > LIMIT_NUMBER_BYTES || !number_scan(padded, size, &spelt) ||
        (kind == PICKLE_INTEGER && !number_to_scaled(&spelt, 0, &value.integer)))
        fail(self, "a number is malformed or too long");
    else if (kind == PICKLE_FLOAT)
        value.real = number_to_double(&spelt, NULL);
    else if (size == 2 && *padded == '0')
        value.kind = PICKLE_BOOL;
    return value;
}

static uint32_t take_hex(machine *self, const char **at, const char *end, int digits) {
    uint32_t value = 0;
    for (; digits && *at < end && hex_value(**at) >= 0; digits--)
        value = value * 16 + (uint32_t)hex_value(*(*at)++);
    if (digits || value > 0x10FFFF)
        fail(self, "an escape is malformed");
    return value;
}

/* Protocol 0 spells text in Latin-1 with \u escapes, and Python 2's strings as literals. */
static pickle_value *make_unescaped(machine *self, bool literal) {
    pickle_value line = take_line(self);
    if (literal && line.size < 2)
        return fail(self, "a string lacks its quotes");
    char *text = allocate(self, 2 * (size_t)line.size + 4);
    if (!text)
        return self->none;
    char *to = text;
    for (const char *at = line.text + literal, *end = line.text + line.size - literal; at < end;) {
        uint32_t code = (uint8_t)*at++;
        if (code == '\\' && at < end && (literal || ascii_lower(*at) == 'u')) {
            char letter = *at++;
            int digits = literal ? 2 * (letter == 'x') : letter == 'u' ? 4 : 8;
            code = digits          ? take_hex(self, &at, end, digits)
                   : letter == 'n' ? '\n'
                   : letter == 'r' ? '\r'
                   : letter == 't' ? '\t'
                                   : (uint8_t)letter;
        }
        if (literal)
            *to++ = (char)code;
        else
            to = utf8_encode(to, code);
    }
    return make_text(self, (pickle_value){PICKLE_BYTES, (uint32_t)(to - text), .text = text},
                     literal);
}

/* One long text that is used again and again must not be copied again and again. */
static char *allocate_copy(machine *self, size_t size) {
    if (size <= self->copy_allowance_bytes) {
        self->copy_allowance_bytes -= size;
        return allocate(self, size + 1);
    }
    fail(self, "it repeats its parts too often");
    return NULL;
}

static pickle_value *make_name(machine *self, pickle_value module, pickle_value name) {
    size_t size = (size_t)module.size + 1 + name.size;
    char *text = allocate_copy(self, size);
    if (!text)
        return self->none;
    memcpy(text, module.text, module.size);
    text[module.size] = '.';
    memcpy(text + module.size + 1, name.text, name.size);
    return make(self, (pickle_value){PICKLE_NAME, (uint32_t)size, .text = text});
}

static pickle_value *take_name(machine *self) {
    pickle_value module = take_line(self);
    return make_name(self, module, take_line(self));
}

static pickle_value *pop_name(machine *self) {
    const pickle_value *name = pop(self);
    const pickle_value *module = pop(self);
    if (name->kind != PICKLE_TEXT || module->kind != PICKLE_TEXT)
        return fail(self, "a name is not text");
    return make_name(self, *module, *name);
}

/* Before protocol 3, bytes are a call that encodes text as Latin-1. */
static pickle_value *make_latin1(machine *self, const pickle_value *text) {
    char *bytes = allocate_copy(self, text->size);
    if (!bytes)
        return self->none;
    uint32_t size = 0;
    for (const char *at = text->text; at < text->text + text->size; at++)
        if ((*at & 0xC0) == 0x80)
            bytes[size - 1] = (char)((uint8_t)at[-1] << 6 | (*at & 0x3F));
        else
            bytes[size++] = *at;
    return make(self, (pickle_value){PICKLE_BYTES, size, .text = bytes});
}

/* Records a call, or gives the built-in value that it stands for. */
static pickle_value *make_object(machine *self, pickle_value *maker, pickle_value *arguments) {
    push(self, maker);
    push(self, arguments);
    push(self, self->none);
    pickle_value *object = collect(self, PICKLE_OBJECT, 3);
    if (object->size != 3 || arguments->kind != PICKLE_LIST)
        return fail(self, "a call has no arguments");
    pickle_value *first = arguments->size ? arguments->items[0] : NULL;
    if (pickle_made_by(object, "encode") && pickle_is(pickle_argument(object, 1), "latin1") &&
        first && first->kind == PICKLE_TEXT)
        return make_latin1(self, first);
    if (pickle_made_by(object, "bytes") || pickle_made_by(object, "bytearray"))
        return !first ? make(self, take(self, 0)) : first->kind == PICKLE_BYTES ? first : object;
    if ((pickle_made_by(object, "set") || pickle_made_by(object, "frozenset")) && first &&
        first->kind == PICKLE_LIST)
        return first;
    if (pickle_made_by(object, "OrderedDict") && !first)
        return collect(self, PICKLE_DICT, 0);
    return object;
}

static pickle_value *pop_object(machine *self) {
    pickle_value *arguments = pop(self);
    return make_object(self, pop(self), arguments);
}

static pickle_value *pop_marked_object(machine *self, bool named_inline) {
    size_t count = marked_count(self);
    pickle_value *arguments = collect(self, PICKLE_LIST, count - (count && !named_inline));
    return make_object(self, named_inline ? take_name(self) : pop(self), arguments);
}

static size_t memo_count(const machine *self) {
    return self->memo.size / sizeof(pickle_value *);
}

/* Picklers count up from 0 or 1, so a far index is no reason to allocate. */
static void remember(machine *self, uint128 index) {
    if (index > memo_count(self) + 256) {
        fail(self, "a reference is out of range");
        return;
    }
    if (index >= memo_count(self))
        buffer_append_repeated(&self->memo, 0,
                               ((size_t)index + 1 - memo_count(self)) * sizeof(pickle_value *));
    if (!self->memo.failed)
        ((pickle_value **)self->memo.data)[index] = top(self);
}

static pickle_value *recall(machine *self, uint128 index) {
    pickle_value *value =
        index < memo_count(self) ? ((pickle_value **)self->memo.data)[index] : NULL;
    return value ? value : fail(self, "a reference leads nowhere");
}

static pickle_value *make_double(machine *self) {
    pickle_value value = {.kind = PICKLE_FLOAT};
    store_64(&value.real, __builtin_bswap64(take_unsigned(self, 8)));
    return make(self, value);
}

/* The value that a code pushes, or NULL if it is not such a code. */
static pickle_value *produce(machine *self, uint8_t code) {
    switch (code) {
    case 'N':
        return self->none;
    case 0x88:
    case 0x89:
        return make_integer(self, PICKLE_BOOL, code == 0x88);
    case 'I':
    case 'L':
        return make(self, spelt_number(self, PICKLE_INTEGER));
    case 'F':
        return make(self, spelt_number(self, PICKLE_FLOAT));
    case 'G':
        return make_double(self);
    case 'J':
        return make_long(self, take(self, 4));
    case 'K':
    case 'M':
        return make_integer(self, PICKLE_INTEGER, take_unsigned(self, code == 'K' ? 1 : 2));
    case 0x8A:
    case 0x8B:
        return make_long(self, take_counted(self, code == 0x8A ? 1 : 4));
    case 'S':
    case 'V':
        return make_unescaped(self, code == 'S');
    case 'U':
    case 0x8C:
        return make_text(self, take_counted(self, 1), code == 'U');
    case 'T':
    case 'X':
    case 0x8D:
        return make_text(self, take_counted(self, code == 0x8D ? 8 : 4), code == 'T');
    case 'B':
    case 'C':
        return make(self, take_counted(self, code == 'C' ? 1 : 4));
    case 0x8E:
    case 0x96:
        return make(self, take_counted(self, 8));
    case ']':
    case ')':
    case 0x8F:
        return collect(self, PICKLE_LIST, 0);
    case 0x85:
    case 0x86:
    case 0x87:
        return collect(self, PICKLE_LIST, code - 0x84);
    case 'l':
    case 't':
    case 0x91:
        return collect(self, PICKLE_LIST, marked_count(self));
    case '}':
    case 'd':
        return collect(self, PICKLE_DICT, code == 'd' ? marked_count(self) : 0);
    case 'c':
        return take_name(self);
    case 0x93:
        return pop_name(self);
    case 'R':
    case 0x81:
        return pop_object(self);
    case 0x92:
        pop(self);
        return pop_object(self);
    case 'i':
    case 'o':
        return pop_marked_object(self, code == 'i');
    case 'g':
        return recall(self, (uint128)spelt_number(self, PICKLE_INTEGER).integer);
    case 'h':
    case 'j':
        return recall(self, take_unsigned(self, code == 'h' ? 1 : 4));
    case '2':
        return top(self);
    default:
        return NULL;
    }
}

static void set_state(machine *self) {
    pickle_value *state = pop(self);
    if (top(self)->kind == PICKLE_OBJECT)
        top(self)->items[2] = state;
}

static void step(machine *self, uint8_t code) {
    pickle_value *value = produce(self, code);
    if (value) {
        push(self, value);
        return;
    }
    switch (code) {
    case '(':
        buffer_append(&self->marks, &(size_t){depth(self)}, sizeof(size_t));
        break;
    case '0':
        pop(self);
        break;
    case '1':
        collect(self, PICKLE_LIST, marked_count(self));
        break;
    case 'a':
    case 'e':
    case 0x90:
        gather(self, NULL, PICKLE_LIST, code == 'a' ? 1 : marked_count(self));
        break;
    case 's':
    case 'u':
        gather(self, NULL, PICKLE_DICT, code == 's' ? 2 : marked_count(self));
        break;
    case 'b':
        set_state(self);
        break;
    case 'p':
        remember(self, (uint128)spelt_number(self, PICKLE_INTEGER).integer);
        break;
    case 'q':
    case 'r':
        remember(self, take_unsigned(self, code == 'q' ? 1 : 4));
        break;
    case 0x94:
        remember(self, memo_count(self));
        break;
    case 0x80:
        if (take_unsigned(self, 1) > 5)
            fail(self, "its protocol is newer than 5");
        break;
    case 0x95:
        take(self, 8);
        break;
    case 0x98:
        break;
    case 'P':
    case 'Q':
    case 0x82:
    case 0x83:
    case 0x84:
    case 0x97:
        fail(self, "it refers to data outside itself");
        break;
    default:
        fail(self, "it has an unknown code");
    }
}

status pickle_load(pickle *self, const char *data, size_t size, error *err) {
    pickle_release(self);
    if (size > INT32_MAX)
        return FAIL(err, STATUS_LIMIT, "a pickle is larger than 2 GiB");
    machine run = {.out = self, .at = data, .end = data + size, .copy_allowance_bytes = size * 8};
    run.none = make(&run, (pickle_value){0});
    while (!run.fault && !run.exhausted && !self->root) {
        uint8_t code = (uint8_t)take_unsigned(&run, 1);
        if (code == '.')
            self->root = top(&run);
        else
            step(&run, code);
        run.exhausted |= run.stack.failed | run.marks.failed | run.memo.failed;
    }
    buffer_release(&run.stack);
    buffer_release(&run.marks);
    buffer_release(&run.memo);
    self->used_bytes = (size_t)(run.at - data);
    if (run.exhausted || run.fault)
        self->root = NULL;
    if (run.exhausted)
        return FAIL_MEMORY(err);
    return run.fault ? FAIL(err, STATUS_DATA, "a pickle cannot be read at its byte %zu: %s",
                            self->used_bytes, run.fault)
                     : STATUS_OK;
}

void pickle_release(pickle *self) {
    for (pickle_block *block = self->blocks, *earlier; block; block = earlier) {
        earlier = block->earlier;
        memory_free(block);
    }
    *self = (pickle){0};
}
