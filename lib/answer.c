#include "lib/answer.h"

#include "core/base.h"

/* The text is valid, and has a number left outside of its strings. */
static const char *find_number(const char *text) {
    for (bool is_quoted = false; is_quoted || !(is_digit(*text) || *text == '-'); text++) {
        is_quoted ^= *text == '"';
        text += *text == '\\';
    }
    return text;
}

static bool keep_digits(cJSON *first, const char **text) {
    for (cJSON *each = first; each; each = each->next) {
        if (!keep_digits(each->child, text))
            return false;
        if (!cJSON_IsNumber(each))
            continue;
        const char *digits = find_number(*text);
        size_t size = strspn(digits, "0123456789+-.eE");
        if (!(each->valuestring = cJSON_malloc(size + 1)))
            return false;
        memcpy(each->valuestring, digits, size);
        each->valuestring[size] = '\0';
        *text = digits + size;
    }
    return true;
}

cJSON *answer_parse(const char *text) {
    cJSON *answer = cJSON_Parse(text);
    if (keep_digits(answer, &text))
        return answer;
    cJSON_Delete(answer);
    return NULL;
}

static void make_numbers_raw(cJSON *first) {
    for (cJSON *each = first; each; each = each->next) {
        if (cJSON_IsNumber(each) && each->valuestring)
            each->type = cJSON_Raw;
        make_numbers_raw(each->child);
    }
}

char *answer_print(const cJSON *answer, bool is_formatted) {
    cJSON *copy = cJSON_Duplicate(answer, true);
    make_numbers_raw(copy);
    char *text = is_formatted ? cJSON_Print(copy) : cJSON_PrintUnformatted(copy);
    cJSON_Delete(copy);
    return text;
}
