/* Sealed bytes are a random nonce, then the text and the tag of AES-256-GCM. */
#include "server/seal.h"

#include <gnutls/crypto.h>
#include <stdlib.h>

#include "core/memory.h"

enum {
    NONCE_BYTES = 12,
    TAG_BYTES = 16
};

static void derive_key(const char *secret, const char *purpose, unsigned char out[DIGEST_BYTES]) {
    gnutls_hmac_fast(GNUTLS_MAC_SHA256, purpose, strlen(purpose), secret, strlen(secret), out);
}

static bool cipher_open(const char *secret, gnutls_aead_cipher_hd_t *out) {
    unsigned char key[DIGEST_BYTES];
    derive_key(secret, "into job request", key);
    return !gnutls_aead_cipher_init(out, GNUTLS_CIPHER_AES_256_GCM,
                                    &(gnutls_datum_t){key, sizeof key});
}

status seal_close(const char *secret, const char *id, const char *text, buffer *out, error *err) {
    gnutls_aead_cipher_hd_t cipher;
    size_t size = strlen(text) + TAG_BYTES;
    if (!buffer_resize(out, NONCE_BYTES + size) || !cipher_open(secret, &cipher))
        return FAIL_MEMORY(err);
    arc4random_buf(out->data, NONCE_BYTES);
    int failure =
        gnutls_aead_cipher_encrypt(cipher, out->data, NONCE_BYTES, id, strlen(id), TAG_BYTES, text,
                                   strlen(text), out->data + NONCE_BYTES, &size);
    gnutls_aead_cipher_deinit(cipher);
    return failure
               ? FAIL(err, STATUS_IO, "cannot encrypt the request: %s", gnutls_strerror(failure))
               : STATUS_OK;
}

char *seal_open(const char *secret, const char *id, const void *sealed, size_t size) {
    gnutls_aead_cipher_hd_t cipher;
    if (size < NONCE_BYTES + TAG_BYTES || !cipher_open(secret, &cipher))
        return NULL;
    char *text = memory_new(size, 1);
    size_t text_size = size - NONCE_BYTES - TAG_BYTES;
    bool opened = text && !gnutls_aead_cipher_decrypt(cipher, sealed, NONCE_BYTES, id, strlen(id),
                                                      TAG_BYTES, (const char *)sealed + NONCE_BYTES,
                                                      size - NONCE_BYTES, text, &text_size);
    gnutls_aead_cipher_deinit(cipher);
    if (opened)
        return text;
    memory_free(text);
    return NULL;
}

void seal_fingerprint(const char *secret, unsigned char digest[DIGEST_BYTES]) {
    unsigned char key[DIGEST_BYTES];
    derive_key(secret, "into job fingerprint", key);
    gnutls_hmac_fast(GNUTLS_MAC_SHA256, key, sizeof key, digest, DIGEST_BYTES, digest);
}
