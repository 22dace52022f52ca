#include "converters/archive/deflate.h"
#include "converters/archive/unpacked_input.h"
#include "converters/archive/zip.h"

typedef struct member_input {
    unpacked_input base;
    zip_directory directory; /* zeroed if it is borrowed */
    const zip_member *member;
    const decoder_ops *method; /* NULL if the member is stored */
} member_input;

/* A decoder around the member's own, which holds it to the directory's size and checksum. */
typedef struct checker {
    const member_input *source;
    void *state;
    uint64_t plain_bytes;
    uint32_t checksum;
} checker;

static status start(void *state, const void *argument) {
    checker *self = state;
    *self = (checker){argument, self->state};
    const decoder_ops *method = self->source->method;
    if (!method)
        return STATUS_OK;
    if (!self->state && !(self->state = memory_new(1, method->state_size)))
        return STATUS_LIMIT;
    return method->start(self->state, NULL);
}

static status step(void *state, flow *work, bool *ended) {
    checker *self = state;
    const zip_member *member = self->source->member;
    size_t room = work->to_size;
    if (self->source->method) {
        TRY(self->source->method->step(self->state, work, ended));
    } else {
        size_t size = SMALLER(work->from_size, room);
        memcpy(work->to, work->from, size);
        work->from_size -= size;
        work->to_size -= size;
        *ended = self->plain_bytes + size == member->packed_bytes;
    }
    self->checksum = deflate_checksum(self->checksum, work->to, room - work->to_size);
    self->plain_bytes += room - work->to_size;
    bool sound = *ended ? self->plain_bytes == member->plain_bytes &&
                              self->checksum == member->entry->facts.checksum
                        : self->plain_bytes <= member->plain_bytes;
    return sound ? STATUS_OK : STATUS_DATA;
}

static void release(void *state) {
    checker *self = state;
    if (self->state && self->source->method->release)
        self->source->method->release(self->state);
    memory_free(self->state);
}

static const decoder_ops checking_decoder = {
    .name = "zip", .state_size = sizeof(checker), .start = start, .step = step, .release = release};

static status find_method(member_input *self, error *err) {
    static const struct {
        int number;
        const char *name;
        const char *symbol; /* in the module of that name; NULL if it is not supported */
    } others[] = {{9, "Deflate64"},
                  {12, "bzip2", "bzip2_decoder"},
                  {14, "LZMA"},
                  {93, "zstd", "zstd_decoder"},
                  {95, "xz", "xz_decoder"},
                  {98, "PPMd"}};
    zip_facts facts = self->member->entry->facts;
    bool encrypted = facts.flags & ZIP_ENCRYPTED;
    const char *name = "an unknown method";
    self->method = facts.method == ZIP_DEFLATED ? &deflate_decoder : NULL;
    if (!encrypted && (self->method || facts.method == ZIP_STORED))
        return STATUS_OK;
    for (size_t i = 0; !encrypted && i < COUNT_OF(others); i++) {
        if (others[i].number != facts.method)
            continue;
        name = others[i].name;
        if (others[i].symbol)
            return module_symbol(name, others[i].symbol, (const void **)&self->method, err);
    }
    error_hint(err, "Unpack it with another program first.");
    return encrypted ? FAIL(err, STATUS_DATA, "encrypted zip members are not supported")
                     : FAIL(err, STATUS_DATA, "zip members packed with %s are not supported", name);
}

static void close_member(input *base) {
    zip_directory directory = ((member_input *)base)->directory;
    unpacked_input_close(base);
    zip_directory_release(&directory);
}

status zip_member_open(job *owner, const zip_directory *from, const zip_member *member, input **out,
                       error *err) {
    static const input_ops ops = {unpacked_input_read, close_member};
    member_input found = {.member = member};
    zip_local header;
    TRY(find_method(&found, err));
    TRY(input_read_exactly(from->archive, member->offset, (char *)&header, sizeof header, err));
    if (header.mark != ZIP_LOCAL_MARK)
        return FAIL(err, STATUS_DATA, "it is damaged: a member is not where the directory says");
    member_input *self = memory_new(1, sizeof *self);
    if (!self)
        return FAIL_MEMORY(err);
    self->member = member;
    self->method = found.method;
    uint64_t first =
        member->offset + sizeof header + header.facts.name_bytes + header.facts.extra_bytes;
    unpacked_input_init(&self->base, &ops, owner,
                        (packed_range){&checking_decoder, from->archive, first,
                                       first + member->packed_bytes, self});
    *out = &self->base.base;
    return STATUS_OK;
}

static status open_named(job *owner, const zip_directory *from, const char *name, input **out,
                         error *err) {
    const zip_member *member;
    TRY(zip_directory_find(from, name, &member, err));
    if (member)
        return zip_member_open(owner, from, member, out, err);
    zip_directory_hint(from, err);
    return name ? FAIL(err, STATUS_MISSING, "the archive has no file '%s'",
                       excerpt_of(name, strlen(name)).text)
                : FAIL(err, STATUS_MISSING, "the archive has no files");
}

status zip_open_input(job *owner, const endpoint *about, input *inner, input **out, error *err) {
    zip_directory directory = {0};
    status result = zip_directory_read(&directory, owner, inner, err);
    if (!result)
        result = open_named(owner, &directory, zip_member_asked(about), out, err);
    if (result)
        zip_directory_release(&directory);
    else
        ((member_input *)*out)->directory = directory;
    return result;
}
