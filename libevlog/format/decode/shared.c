/* Cuts the blocks of a shared record out of its rows, which were decoded all at once. */
#include "format/decode/decoder.h"

/* How much of its record one block uses. Shapes are numbered from 1 here, as names always are. */
struct usage {
    size_t shape_count;
    size_t name_count;
    size_t text_bytes;
    size_t row_bytes;
};

void evlog_shared_index(struct shared_record *shared)
{
    const struct block *all = &shared->all;

    for (size_t i = 0; i < all->shape_count; i++)
        shared->shares[i] = (struct shape_share){0};
    for (size_t row = 0; row < all->row_count; row++) {
        const struct block_shape *shape = &all->shapes[all->row_shapes[row]];
        struct shape_share *before = &shared->shares[all->row_shapes[row]];
        uint32_t size = shape->sizes ? shape->sizes[before->count++] : shape->size;

        shared->payloads[row] = (struct span){shape->payloads + before->bytes, size};
        before->bytes += size;
    }
}

static void use_name(struct shared_record *shared, struct usage *usage, uint32_t index)
{
    const struct block_name *name = &shared->all.names[index];

    if (!index || shared->name_numbers[index])
        return;
    shared->name_numbers[index] = (uint16_t)++usage->name_count;
    shared->used_names[usage->name_count] = (uint16_t)index;
    usage->text_bytes += name->text.size + name->layout.size;
    /* Neighbours with one file share its bytes. */
    if (usage->name_count == 1 ||
        name->file.data != shared->all.names[shared->used_names[usage->name_count - 1]].file.data)
        usage->text_bytes += name->file.size;
}

static struct usage measure(struct shared_record *shared, const struct decoded_member *member)
{
    const struct block *all = &shared->all;
    struct usage usage = {.text_bytes = member->thread_name.size + all->stack_table.size};

    for (size_t row = member->first_row; row < member->first_row + member->row_count; row++) {
        uint16_t shape = all->row_shapes[row], *number = &shared->shape_numbers[shape];
        uint32_t size = (uint32_t)shared->payloads[row].size;

        if (!*number) {
            shared->shares[usage.shape_count] = (struct shape_share){.shape = shape, .size = size};
            *number = (uint16_t)++usage.shape_count;
            use_name(shared, &usage, all->shapes[shape].name);
        }

        struct shape_share *share = &shared->shares[*number - 1];
        share->sizes_vary |= size != share->size;
        share->count++;
        share->bytes += size;
        usage.row_bytes += row_length(size);
    }
    for (size_t i = 0; i < member->open_count; i++)
        use_name(shared, &usage, all->open_phases[member->first_phase + i].name);
    return usage;
}

static struct span copy_text(struct arrays *arrays, struct span text)
{
    arrays->texts = put_bytes(arrays->texts, text.data, text.size);
    return (struct span){arrays->texts - text.size, text.size};
}

static void copy_names(const struct shared_record *shared, const struct decoded_member *member,
                       struct block *block, struct arrays *arrays)
{
    const struct block_name *before = NULL;

    block->thread_name = copy_text(arrays, member->thread_name);
    block->stack_table = copy_text(arrays, shared->all.stack_table);
    for (size_t i = 1; i < block->name_count; i++) {
        const struct block_name *from = &shared->all.names[shared->used_names[i]];
        struct block_name *name = &arrays->names[i];

        *name = *from;
        name->text = copy_text(arrays, from->text);
        name->layout = copy_text(arrays, from->layout);
        name->file = before && from->file.data == before->file.data ? name[-1].file
                                                                    : copy_text(arrays, from->file);
        before = from;
    }
    for (size_t i = 0; i < member->open_count; i++) {
        arrays->phases[i] = shared->all.open_phases[member->first_phase + i];
        arrays->phases[i].name = shared->name_numbers[arrays->phases[i].name];
    }
}

static void copy_rows(struct shared_record *shared, const struct decoded_member *member,
                      const struct block *block, struct arrays *arrays)
{
    for (size_t i = 0; i < block->shape_count; i++) {
        struct shape_share *share = &shared->shares[i];
        const struct block_shape *from = &shared->all.shapes[share->shape];

        share->sizes = share->sizes_vary ? arrays->sizes : NULL;
        share->payloads = arrays->payloads;
        arrays->shapes[i] = (struct block_shape){.kind = from->kind,
                                                 .name = shared->name_numbers[from->name],
                                                 .count = share->count,
                                                 .size = share->sizes_vary ? 0 : share->size,
                                                 .sizes = share->sizes,
                                                 .payloads = share->payloads};
        arrays->sizes += share->sizes_vary ? share->count : 0;
        arrays->payloads += share->bytes;
    }
    store64(arrays->payloads, 0);
    for (size_t i = 0, row = member->first_row; i < member->row_count; i++, row++) {
        uint16_t shape = shared->shape_numbers[shared->all.row_shapes[row]] - 1;
        struct shape_share *share = &shared->shares[shape];
        struct span payload = shared->payloads[row];

        arrays->row_shapes[i] = shape;
        share->payloads = put_bytes(share->payloads, payload.data, payload.size);
        if (share->sizes)
            *share->sizes++ = (uint32_t)payload.size;
    }
}

bool evlog_shared_cut(struct shared_record *shared, const struct decoded_member *member,
                      struct block *block, struct arrays *arrays)
{
    struct usage usage = measure(shared, member);

    block->row_count = member->row_count;
    block->row_bytes = (uint32_t)usage.row_bytes;
    block->shape_count = (uint32_t)usage.shape_count;
    block->name_count = (uint32_t)usage.name_count + 1;
    block->open_count = member->open_count;
    block->start_date_ns = shared->all.start_date_ns;

    bool has_memory = evlog_block_allocate(block, arrays, usage.text_bytes);
    if (has_memory) {
        copy_names(shared, member, block, arrays);
        copy_rows(shared, member, block, arrays);
    }
    for (size_t i = 0; i < usage.shape_count; i++)
        shared->shape_numbers[shared->shares[i].shape] = 0;
    for (size_t i = 1; i <= usage.name_count; i++)
        shared->name_numbers[shared->used_names[i]] = 0;
    return has_memory;
}
