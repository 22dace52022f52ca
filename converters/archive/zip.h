/* Zip archives, after PKWARE's APPNOTE: the directory, and one member as an input or output. */
#ifndef INTO_CONVERTERS_ARCHIVE_ZIP_H
#define INTO_CONVERTERS_ARCHIVE_ZIP_H

#include "converters/archive/block_output.h"
#include "graph/stage.h"

enum {
    ZIP_LOCAL_MARK = 0x04034B50,
    ZIP_DESCRIPTOR_MARK = 0x08074B50,
    ZIP_ENTRY_MARK = 0x02014B50,
    ZIP_END_MARK = 0x06054B50,
    ZIP_LARGE_END_MARK = 0x06064B50,
    ZIP_LOCATOR_MARK = 0x07064B50,
};

enum {
    ZIP_ENCRYPTED = 1,
    ZIP_HAS_DESCRIPTOR = 8,
    ZIP_UTF8 = 0x800
};
enum {
    ZIP_STORED = 0,
    ZIP_DEFLATED = 8
};

/* A number with all its bits set is to be found in the Zip64 records, in 64 bits. */
#define ZIP_SEE_LARGE UINT32_MAX
#define ZIP_LARGE_EXTRA 1

#define PACKED __attribute__((packed))

/* What a member's own header and its entry in the directory share. */
typedef struct PACKED zip_facts {
    uint16_t version_needed;
    uint16_t flags;
    uint16_t method;
    uint16_t time;
    uint16_t date;
    uint32_t checksum;
    uint32_t packed_bytes;
    uint32_t plain_bytes;
    uint16_t name_bytes;
    uint16_t extra_bytes;
} zip_facts;

typedef struct PACKED zip_local {
    uint32_t mark;
    zip_facts facts;
} zip_local;

typedef struct PACKED zip_entry {
    uint32_t mark;
    uint16_t version_made;
    zip_facts facts;
    uint16_t comment_bytes;
    uint16_t disk;
    uint16_t inner_attributes;
    uint32_t outer_attributes;
    uint32_t offset;
} zip_entry;

typedef struct PACKED zip_end {
    uint32_t mark;
    uint16_t disk;
    uint16_t directory_disk;
    uint16_t disk_entry_count;
    uint16_t entry_count;
    uint32_t directory_bytes;
    uint32_t directory_offset;
    uint16_t comment_bytes;
} zip_end;

typedef struct PACKED zip_large_end {
    uint32_t mark;
    uint64_t following_bytes;
    uint16_t version_made;
    uint16_t version_needed;
    uint32_t disk;
    uint32_t directory_disk;
    uint64_t disk_entry_count;
    uint64_t entry_count;
    uint64_t directory_bytes;
    uint64_t directory_offset;
} zip_large_end;

typedef struct PACKED zip_locator {
    uint32_t mark;
    uint32_t disk;
    uint64_t large_end_offset;
    uint32_t disk_count;
} zip_locator;

/* Points into its directory. */
typedef struct zip_member {
    const zip_entry *entry;
    size_t entry_bytes;
    const char *name;
    size_t name_bytes;
    uint64_t plain_bytes;
    uint64_t packed_bytes;
    uint64_t offset;
    char *offset_place; /* where the entry has it */
    size_t offset_width;
} zip_member;

typedef struct zip_directory {
    input *archive; /* with random access */
    uint64_t offset;
    buffer entries;
    buffer comment;
    zip_member *members;
    size_t count;
} zip_directory;

/* Borrows `from`. Release the directory, which starts zeroed, also after a failure. */
MUST_USE status zip_directory_read(zip_directory *self, job *owner, input *from, error *err);
/* The file of that name, or without a name the only one; NULL if there is none. Folders and what
 * macOS adds do not count. Having to choose among several is an error. */
MUST_USE status zip_directory_find(const zip_directory *self, const char *name,
                                   const zip_member **found, error *err);
/* Sets a hint that names the files. */
void zip_directory_hint(const zip_directory *self, error *err);
void zip_directory_release(zip_directory *self);

/* The member that the endpoint's `::` names, unless that is for the format inside; or NULL. */
const char *zip_member_asked(const endpoint *about);

/* The bytes of a member. The directory must outlive them. */
MUST_USE status zip_member_open(job *owner, const zip_directory *from, const zip_member *member,
                                input **out, error *err);
/* The same for the member that the endpoint names. It fits layer_ops. */
MUST_USE status zip_open_input(job *owner, const endpoint *about, input *inner, input **out,
                               error *err);

/* An archive that is being written. With the first two set it is ready; release its `directory`. */
typedef struct zip_builder {
    job *owner;
    output *to;
    const options *given; /* that may name a level of compression; may be NULL */
    buffer directory;
    uint64_t count;
} zip_builder;

typedef bool zip_member_test(const void *context, const zip_member *member);

/* Copies the members of an old archive as they are packed, but for those that are dropped. Call it
 * before anything else is written. It changes the offsets in the old directory's entries. */
MUST_USE status zip_builder_keep(zip_builder *self, const zip_directory *from,
                                 zip_member_test *is_dropped, const void *context, error *err);
/* The member is added when `*out` is finished. It borrows the name, and writes nothing yet. */
MUST_USE status zip_builder_open_member(zip_builder *self, const char *name, output **out,
                                        error *err);
/* Writes the directory, and the records that end an archive. */
MUST_USE status zip_builder_finish(zip_builder *self, const buffer *comment, error *err);

#endif
