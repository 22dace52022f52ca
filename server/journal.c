/* An entry is a line: `C` and the JSON of a commit, or `R` and the report. */
#include "server/journal.h"

#include <cjson/cJSON.h>
#include <stdio.h>
#include <unistd.h>

#include "core/output.h"
#include "server/system.h"

typedef struct identity {
    char text[96]; /* empty if there is no such file */
} identity;

/* A rename keeps all of these, and a later file that gets the same inode has another time. */
static identity identity_of(const char *path) {
    identity out = {""};
    struct stat found;
    if (path && !lstat(path, &found))
        snprintf(out.text, sizeof out.text, "%llu %lld %lld.%ld", (unsigned long long)found.st_ino,
                 (long long)found.st_size, (long long)found.st_mtim.tv_sec, found.st_mtim.tv_nsec);
    return out;
}

static bool add_entry(int journal, const char *kind, const char *text) {
    return text && lseek(journal, 0, SEEK_END) >= 0 && write_fully(journal, kind, 1) &&
           write_fully(journal, text, strlen(text)) && write_fully(journal, "\n", 1) &&
           !fdatasync(journal);
}

bool journal_add_commit(int journal, const char *staged_path, const char *target_path,
                        const char *receipt) {
    cJSON *entry = cJSON_CreateObject();
    if (receipt)
        cJSON_AddStringToObject(entry, "receipt", receipt);
    if (staged_path && target_path) {
        cJSON_AddStringToObject(entry, "staged", staged_path);
        cJSON_AddStringToObject(entry, "target", target_path);
        cJSON_AddStringToObject(entry, "identity", identity_of(staged_path).text);
    }
    char *text = cJSON_PrintUnformatted(entry);
    bool added = add_entry(journal, "C", text);
    cJSON_free(text);
    cJSON_Delete(entry);
    return added;
}

bool journal_add_report(int journal, const char *report) {
    return add_entry(journal, "R", report);
}

static bool is_at(const cJSON *entry, const char *place) {
    const char *wanted = cJSON_GetStringValue(cJSON_GetObjectItem(entry, "identity"));
    return wanted && *wanted &&
           !strcmp(wanted,
                   identity_of(cJSON_GetStringValue(cJSON_GetObjectItem(entry, place))).text);
}

/* A worker that fails takes its staged file away; one that is killed leaves it. */
static journal_verdict judge_commit(const char *text, bool answered, char **receipt) {
    cJSON *entry = cJSON_Parse(text);
    journal_verdict verdict =
        is_at(entry, "target") ? JOURNAL_COMMITTED
        : is_at(entry, "staged") || (answered && cJSON_HasObjectItem(entry, "staged"))
            ? JOURNAL_UNTOUCHED
            : JOURNAL_DOUBTFUL;
    const char *given = cJSON_GetStringValue(cJSON_GetObjectItem(entry, "receipt"));
    if (given && (*receipt = memory_copy_text(given)))
        verdict = JOURNAL_RECEIPT;
    cJSON_Delete(entry);
    return verdict;
}

static journal_verdict judge_text(const char *text, bool answered, char **kept) {
    size_t commit_count = 0;
    for (const char *line = text, *end; (end = strchr(line, '\n')); line = end + 1) {
        if (*line == 'R' && (*kept = memory_copy(line + 1, (size_t)(end - line - 1))))
            return JOURNAL_REPORTED;
        commit_count++;
    }
    /* No commit begins before its line is whole. */
    return !commit_count       ? JOURNAL_UNTOUCHED
           : commit_count == 1 ? judge_commit(text + 1, answered, kept)
                               : JOURNAL_DOUBTFUL;
}

journal_verdict journal_judge(int journal, bool answered, char **text) {
    char *all = lseek(journal, 0, SEEK_SET) == 0 ? descriptor_text(journal) : NULL;
    journal_verdict verdict = all ? judge_text(all, answered, text) : JOURNAL_DOUBTFUL;
    memory_free(all);
    return verdict;
}
