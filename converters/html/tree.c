/* Gumbo takes every allocation for granted, so one that fails jumps out of it. All that it holds
 * lies in a few large blocks, which are freed without its help. */
#include "converters/html/tree.h"

#include <setjmp.h>
#include <time.h>

#include "converters/html/plain.h"

#define BLOCK_BYTES (64 * KIB)

enum {
    REUSED_WORDS = 33,
    ALLOCATIONS_PER_CHECK = 4096
};

/* An allocation is its size in words, and then that many words. */
typedef union word {
    size_t count;
    union word *next_free;
} word;

typedef struct arena {
    const job *job;
    buffer *blocks;
    word *rest;
    size_t rest_count;
    word *freed[REUSED_WORDS]; /* by size */
    size_t allocation_count;
    double deadline_seconds;
    jmp_buf way_out;
    error *err;
} arena;

/* Set while this thread is within gumbo. */
static _Thread_local arena *parsing;

/* The linker puts this in the place of the C library's, which would end the process. */
_Noreturn void html_assertion_failed(const char *condition) __asm__("__wrap___assert_fail");
_Noreturn void html_assertion_failed(const char *condition) {
    error_set(parsing->err, STATUS_DATA, "gumbo cannot mend this markup: it expected `%s`",
              condition);
    error_hint(parsing->err,
               "Look for <svg>, <math>, <select> or <template> left open in a table.");
    longjmp(parsing->way_out, 1);
}

static double thread_seconds(void) {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

/* Gumbo's time grows with the square of the depth, and of a tag's attributes. It tells of neither
 * while it parses, so it is the time itself that is limited. */
static void check_time(arena *self) {
    if (job_check(self->job, self->err))
        longjmp(self->way_out, 1);
    if (thread_seconds() < self->deadline_seconds)
        return;
    error_set(self->err, STATUS_LIMIT, "its markup takes far too long to parse");
    error_hint(self->err,
               "Look for many thousands of tags that are left open, or of attributes in one tag.");
    longjmp(self->way_out, 1);
}

static word *add_block(arena *self, size_t count) {
    word *block = buffer_reserve(self->blocks, sizeof(word *))
                      ? memory_resize(NULL, count, sizeof(word))
                      : NULL;
    if (!block) {
        error_set(self->err, STATUS_LIMIT, "the tree of this page does not fit in %zu MiB",
                  self->job->memory_bytes / MIB);
        error_hint(self->err, "Raise --memory: outside the rows of a table, and in a table within "
                              "another, markup takes up to 30 times its size.");
        longjmp(self->way_out, 1);
    }
    buffer_append(self->blocks, &block, sizeof(word *));
    return block;
}

static void *allocate(void *context, size_t size) {
    arena *self = context;
    if (++self->allocation_count % ALLOCATIONS_PER_CHECK == 0)
        check_time(self);
    size_t count = (LARGER(size, 1) + sizeof(word) - 1) / sizeof(word);
    word *start = count < REUSED_WORDS ? self->freed[count] : NULL;
    if (start) {
        self->freed[count] = start->next_free;
        return start;
    }
    if (size > BLOCK_BYTES / 8) {
        start = add_block(self, count + 1);
    } else {
        if (self->rest_count <= count) {
            self->rest_count = BLOCK_BYTES / sizeof(word);
            self->rest = add_block(self, self->rest_count);
        }
        start = self->rest;
        self->rest += count + 1;
        self->rest_count -= count + 1;
    }
    start->count = count;
    return start + 1;
}

static void deallocate(void *context, void *allocation) {
    arena *self = context;
    word *start = allocation;
    if (!start || start[-1].count >= REUSED_WORDS)
        return;
    start->next_free = self->freed[start[-1].count];
    self->freed[start[-1].count] = start;
}

static status parse(html_tree *self, const job *owner, const char *text, size_t size, bool is_plain,
                    error *err) {
    arena memory = {.job = owner, .blocks = &self->blocks, .err = err};
    memory.deadline_seconds = thread_seconds() + 1 + (double)size / MIB;
    GumboOptions settings = kGumboDefaultOptions;
    settings.allocator = allocate;
    settings.deallocator = deallocate;
    settings.userdata = &memory;
    settings.max_errors = 0;
    parsing = &memory;
    if (setjmp(memory.way_out)) {
        parsing = NULL;
        return error_failed(err->code);
    }
    self->root = is_plain ? html_parse_plain(&settings, text, size)
                          : gumbo_parse_with_options(&settings, text, size)->root;
    parsing = NULL;
    return STATUS_OK;
}

status html_tree_parse(html_tree *self, const job *owner, const char *text, size_t size,
                       bool goes_on, error *err) {
    if (goes_on)
        TRY(parse(self, owner, text, size, true, err));
    if (self->root)
        return STATUS_OK;
    html_tree_release(self);
    return parse(self, owner, text, size, false, err);
}

void html_tree_release(html_tree *self) {
    for (size_t i = 0; i < self->blocks.size / sizeof(word *); i++)
        memory_free(((word **)self->blocks.data)[i]);
    buffer_release(&self->blocks);
    self->root = NULL;
}

static const GumboNode *child_at(const GumboNode *node, size_t index) {
    return node->type == GUMBO_NODE_ELEMENT && index < node->v.element.children.length
               ? node->v.element.children.data[index]
               : NULL;
}

const GumboNode *html_first_child(const GumboNode *node) {
    return child_at(node, 0);
}

const GumboNode *html_next_sibling(const GumboNode *node) {
    return child_at(node->parent, node->index_within_parent + 1);
}

const GumboNode *html_next(const GumboNode *node, const GumboNode *top, bool descends) {
    const GumboNode *next = descends ? html_first_child(node) : NULL;
    for (; !next && node != top; node = node->parent)
        next = html_next_sibling(node);
    return next;
}

const char *html_attribute(const GumboNode *node, const char *name) {
    const GumboAttribute *found = node->type == GUMBO_NODE_ELEMENT
                                      ? gumbo_get_attribute(&node->v.element.attributes, name)
                                      : NULL;
    return found ? found->value : NULL;
}
