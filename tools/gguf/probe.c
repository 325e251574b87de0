// Asks libllama what it makes of a GGUF file, for check.py. All numbers are 32 bits wide, and a list starts with its length.
//
// It reads a list of token ids, and then texts until the input ends. It writes four lists: the start token, the end token
// and the context length; the chat template; the logits of the ids; and then the tokens of each text.
#include <llama.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *read_list(int32_t *count, size_t size) {
	if (fread(count, sizeof *count, 1, stdin) != 1) return NULL;
	void *items = calloc(*count + 1, size);
	return fread(items, size, *count, stdin) == (size_t)*count ? items : NULL;
}

static void write_list(const void *items, int32_t count, size_t size) {
	fwrite(&count, sizeof count, 1, stdout);
	fwrite(items, size, count, stdout);
}

static int write_logits(struct llama_model *model, const llama_token *ids, int32_t count) {
	// The cache is f32, so that the only rounding is that of the file's types.
	struct llama_context_params params = llama_context_default_params();
	params.n_ctx = params.n_batch = params.n_ubatch = count;
	params.n_threads = params.n_threads_batch = 1;
	params.type_k = params.type_v = GGML_TYPE_F32;
	params.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
	struct llama_context *context = llama_init_from_model(model, params);
	struct llama_batch batch = llama_batch_get_one((llama_token *)ids, count);
	batch.logits = memset(malloc(count), 1, count);
	if (!context || llama_decode(context, batch) != 0) return 1;
	write_list(llama_get_logits(context), count * llama_vocab_n_tokens(llama_model_get_vocab(model)), sizeof(float));
	return 0;
}

int main(int argc, char **argv) {
	struct llama_model_params params = llama_model_default_params();
	params.devices = (ggml_backend_dev_t[]){NULL}; // the CPU alone
	struct llama_model *model = argc == 2 ? llama_model_load_from_file(argv[1], params) : NULL;
	if (!model) return 1;
	const struct llama_vocab *vocab = llama_model_get_vocab(model);
	write_list((int32_t[]){llama_vocab_bos(vocab), llama_vocab_eos(vocab), llama_model_n_ctx_train(model)}, 3, sizeof(int32_t));
	const char *template = llama_model_chat_template(model, NULL);
	write_list(template, template ? strlen(template) : 0, 1);

	int32_t count;
	llama_token *ids = read_list(&count, sizeof *ids);
	if (!ids || write_logits(model, ids, count) != 0) return 1;
	for (char *text; (text = read_list(&count, 1)); free(text)) {
		int32_t room = 4 * count + 8;
		ids = realloc(ids, room * sizeof *ids);
		write_list(ids, llama_tokenize(vocab, text, count, ids, room, true, true), sizeof *ids);
	}
	return 0;
}
