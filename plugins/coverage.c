/*
 * A TCG plugin that marks the instructions of known code that a guest runs
 *
 *   -plugin libmlx5emu-coverage.so,code=FILE[,code=FILE...],hits=FILE
 *
 * Each "code" is an array of KnownPage. "hits" has a byte for each byte of
 * those pages, which becomes 1. It is mapped, so it outlasts a killed QEMU.
 *
 * A page is known by its content, and so at any address and in any process.
 * QEMU translates a block when it is about to run, and ends it at the first
 * branch. So all is done then, and the translated code is as fast as ever.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <qemu-plugin.h>

QEMU_PLUGIN_EXPORT int qemu_plugin_version = QEMU_PLUGIN_VERSION;

#define PAGE_BYTES 4096
#define PAGE_WORDS (PAGE_BYTES / sizeof(uint64_t))

/* Fewer words than this could be anybody's. */
#define MIN_WORDS 3
/* One word in this many may differ, as for a kprobe or a long alternative. */
#define TOLERANCE 16

typedef struct KnownPage {
    uint64_t code[PAGE_WORDS];
    /* 0 for each byte that a loader may change, and beyond the code's end */
    uint64_t mask[PAGE_WORDS];
} KnownPage;

typedef struct Candidate {
    const KnownPage *page;
    unsigned words;
} Candidate;

static GArray *candidates;
static uint8_t *hits;

/* vCPUs translate side by side. The lock is for the two below. */
static GMutex lock;
/* By the hash of a guest's page: its part of the hits, or NULL */
static GHashTable *seen;
static GByteArray *buffer;

static uint64_t hash_page(const uint64_t *words)
{
    uint64_t hash = 0;

    for (size_t i = 0; i < PAGE_WORDS; i++) {
        hash = (hash ^ words[i]) * 0x9e3779b97f4a7c15ull;
        hash ^= hash >> 32;
    }
    return hash;
}

/* How many words agree, or 0 if too many do not. */
static unsigned likeness(const Candidate *candidate, const uint64_t *words)
{
    const KnownPage *page = candidate->page;
    unsigned differing = 0;

    if (candidate->words < MIN_WORDS) {
        return 0;
    }
    for (size_t i = 0; i < PAGE_WORDS; i++) {
        if ((words[i] ^ page->code[i]) & page->mask[i] &&
            ++differing > candidate->words / TOLERANCE) {
            return 0;
        }
    }
    return candidate->words - differing;
}

static uint8_t *identify(const uint64_t *words)
{
    uint8_t *found = NULL;
    unsigned best = 0;

    for (size_t i = 0; i < candidates->len; i++) {
        unsigned score = likeness(&g_array_index(candidates, Candidate, i),
                                  words);

        if (score > best) {
            best = score;
            found = hits + i * PAGE_BYTES;
        }
    }
    return found;
}

static uint8_t *hits_of_page(uint64_t vaddr)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    const uint64_t *words;
    gpointer found;
    uint64_t hash;

    if (!qemu_plugin_read_memory_vaddr(vaddr, buffer, PAGE_BYTES)) {
        return NULL;
    }
    words = (const uint64_t *)buffer->data;
    hash = hash_page(words);
    if (!g_hash_table_lookup_extended(seen, &hash, NULL, &found)) {
        found = identify(words);
        g_hash_table_insert(seen, g_memdup2(&hash, sizeof(hash)), found);
    }
    return found;
}

static void mark_block(struct qemu_plugin_tb *tb)
{
    uint64_t page = UINT64_MAX;
    uint8_t *marks = NULL;

    for (size_t i = 0; i < qemu_plugin_tb_n_insns(tb); i++) {
        struct qemu_plugin_insn *insn = qemu_plugin_tb_get_insn(tb, i);
        uint64_t vaddr = qemu_plugin_insn_vaddr(insn);
        size_t offset = vaddr % PAGE_BYTES;

        if (vaddr - offset != page) {
            page = vaddr - offset;
            /* To read a device's memory could have effects. */
            marks = qemu_plugin_insn_haddr(insn) ? hits_of_page(page) : NULL;
        }
        if (marks) {
            /* Linux may have made one instruction of several. */
            memset(marks + offset, 1,
                   MIN(qemu_plugin_insn_size(insn), PAGE_BYTES - offset));
        }
    }
}

#if QEMU_PLUGIN_VERSION >= 7
static void translated(struct qemu_plugin_tb *tb, void *opaque)
{
    mark_block(tb);
}

static void watch_translations(qemu_plugin_id_t id)
{
    qemu_plugin_register_vcpu_tb_trans_cb(id, translated, NULL);
}
#else
static void translated(qemu_plugin_id_t id, struct qemu_plugin_tb *tb)
{
    mark_block(tb);
}

static void watch_translations(qemu_plugin_id_t id)
{
    qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
}
#endif

static bool add_code(const char *path)
{
    g_autoptr(GError) error = NULL;
    GMappedFile *file = g_mapped_file_new(path, false, &error);
    const KnownPage *pages;
    size_t size;

    if (!file) {
        fprintf(stderr, "coverage: %s\n", error->message);
        return false;
    }
    size = g_mapped_file_get_length(file);
    if (!size || size % sizeof(*pages)) {
        fprintf(stderr, "coverage: %s does not hold whole pages\n", path);
        return false;
    }
    pages = (const KnownPage *)g_mapped_file_get_contents(file);
    for (size_t n = 0; n < size / sizeof(*pages); n++) {
        Candidate candidate = { .page = &pages[n] };

        for (size_t i = 0; i < PAGE_WORDS; i++) {
            candidate.words += pages[n].mask[i] != 0;
        }
        g_array_append_val(candidates, candidate);
    }
    return true;
}

static bool map_hits(const char *path)
{
    size_t size = (size_t)candidates->len * PAGE_BYTES;
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    int error = fd < 0 ? errno : posix_fallocate(fd, 0, size);

    if (!error) {
        hits = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        error = hits == MAP_FAILED ? errno : 0;
    }
    if (error) {
        fprintf(stderr, "coverage: %s: %s\n", path, g_strerror(error));
    }
    if (fd >= 0) {
        close(fd);
    }
    return !error;
}

QEMU_PLUGIN_EXPORT int qemu_plugin_install(qemu_plugin_id_t id,
                                           const qemu_info_t *info,
                                           int argc, char **argv)
{
    const char *hits_path = NULL;

    candidates = g_array_new(false, false, sizeof(Candidate));
    for (int i = 0; i < argc; i++) {
        if (g_str_has_prefix(argv[i], "hits=")) {
            hits_path = strchr(argv[i], '=') + 1;
        } else if (!g_str_has_prefix(argv[i], "code=")) {
            fprintf(stderr, "coverage: unknown option %s\n", argv[i]);
            return -1;
        } else if (!add_code(strchr(argv[i], '=') + 1)) {
            return -1;
        }
    }
    if (!candidates->len || !hits_path) {
        fprintf(stderr, "coverage: code=FILE and hits=FILE are needed\n");
        return -1;
    }
    if (!map_hits(hits_path)) {
        return -1;
    }
    seen = g_hash_table_new(g_int64_hash, g_int64_equal);
    buffer = g_byte_array_new();
    watch_translations(id);
    return 0;
}
