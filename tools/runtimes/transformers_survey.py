"""Find out how transformers builds and loads each architecture, and compare that with narrow's table.

Each model is built with no weights, and its tensors are put through the renamings of saving and loading.
internal/model/family/loading.go says what the facts mean.
"""

import argparse
import contextlib
import difflib
import os
import random
import re
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

os.environ.update(HF_HUB_OFFLINE="1", TRANSFORMERS_VERBOSITY="critical", OMP_NUM_THREADS="1")

import torch
import transformers
from architectures import Architecture, every_architecture
from transformers import conversion_mapping, core_model_loading  # type: ignore[attr-defined]
from transformers.models.auto.modeling_auto import MODEL_MAPPING_NAMES
from transformers.quantizers.quantizers_utils import should_convert_module  # type: ignore[attr-defined]

TABLE = Path(__file__).parents[2] / "internal/model/family/loading.tsv"
WRAPPERS = re.compile(r"^(model\.|language_model\.)*")
NUMBER = re.compile(r"(?<![^.])\d+(?![^.])")
Words = tuple[str, ...]
LAYER_COUNTS = ["num_hidden_layers", "num_layers", "n_layer", "n_layers", "encoder_layers", "decoder_layers", "depth"]
EXPERT_COUNTS = ["num_experts", "num_local_experts", "n_routed_experts", "moe_num_experts"]
MOST = dict.fromkeys(LAYER_COUNTS, 4) | dict.fromkeys(EXPERT_COUNTS, 2)


def bare(module: str) -> str:
    return WRAPPERS.sub("", module)


def template(module: str) -> str:
    return NUMBER.sub("N", bare(module))


def endings(chosen: set[str], others: set[str]) -> set[str]:
    """Returns the shortest ending of each chosen name that none of the others has."""
    found = set()
    for name in chosen:
        words = name.split(".")
        candidates = (".".join(words[i:]) for i in reversed(range(len(words))) if words[i] != "N")
        found.add(next((end for end in candidates if not any(f".{o}".endswith(f".{end}") for o in others)), name))
    return found


def generalized(saved: str, loaded: str, prefix: str) -> tuple[Words, Words]:
    """Returns the words of two names, with N for the numbers that they share, and without a prefix that both have."""
    old, new = bare(saved).split("."), bare(loaded).split(".")
    places = [[i for i, word in enumerate(words) if word.isdigit()] for words in (old, new)]
    for i, j in zip(*places, strict=False):
        if old[i] != new[j]:
            break
        old[i] = new[j] = "N"
    start = int(old[0] == new[0] == prefix and min(len(old), len(new)) > 1)
    return tuple(old[start:]), tuple(new[start:])


def renamings(pairs: set[tuple[Words, Words]]) -> set[str]:
    """Returns rules that replace the start of a name, of which the longest that fits gives each pair."""
    rules: dict[Words, Words] = {}
    for old, new in sorted(pair for pair in pairs if pair[0] != pair[1]):
        while min(len(old), len(new)) > 1 and old[-1] == new[-1]:
            old, new = old[:-1], new[:-1]
        rules.setdefault(old, new)
    for old, new in sorted(pairs, key=lambda pair: (len(pair[0]), pair)):
        start = max((start for start in rules if old[: len(start)] == start), key=len, default=())
        if rules.get(start, ()) + old[len(start) :] != new:
            rules[old] = new
    return {".".join(old) + ">" + ".".join(new) for old, new in rules.items()}


def read_at_loading(model: Any, linear: dict[str, Any]) -> set[str]:
    """Returns the layers whose weight the model asks for as it is loaded. A layer in FP4 has none."""
    name_of = {id(module): name for name, module in linear.items()}
    removed = {name: module._parameters.pop("weight", None) for name, module in linear.items()}
    for module in model.modules():
        module._is_hf_initialized = False
    for x in [*model.parameters(), *model.buffers()]:
        x._is_hf_initialized = True  # as if it had been loaded
    read: set[str] = set()
    while True:
        try:
            model.initialize_weights()
            return read
        except AttributeError as error:
            culprit = name_of.get(id(error.obj))
            if culprit is None or culprit in read:
                raise
            for name in [name for name in linear if template(name) == template(culprit)]:
                linear[name]._parameters["weight"] = removed[name]
                read.add(name)


def is_replaced(model: Any, name: str) -> bool:
    """Reports whether, in the deepseek layout and on a GPU, a linear layer gives way to one for FP8."""
    module = model.get_submodule(name)
    has_twin = type(module) is torch.nn.Linear or "GroupedLinear" in type(module).__name__
    return has_twin and should_convert_module(name, list(model._keep_in_fp32_modules or []))


class Survey:
    """What the models of one architecture have shown."""

    def __init__(self) -> None:
        self.facts: dict[str, set[str]] = defaultdict(set)
        self.pairs: set[tuple[Words, Words]] = set()
        # The layers of the checkpoint that are linear, and those of which each other fact holds.
        self.linear: set[str] = set()
        self.layers: dict[str, set[str]] = defaultdict(set)

    def add(self, model: Any) -> None:
        linear = {name: module for name, module in model.named_modules() if isinstance(module, torch.nn.Linear)}
        saved_as = self.follow_names(model, linear)
        for target, source in model.all_tied_weights_keys.items():
            target, source = target.removesuffix(".weight"), source.removesuffix(".weight")
            if target in linear and bare(target) != "lm_head":
                self.facts["tied"].add(template(target))
            if source in saved_as:
                self.layers["shared"].add(saved_as[source])
        self.layers["unreplaced"] |= {saved_as[name] for name in saved_as if not is_replaced(model, name)}
        if patterns := list(model._get_dtype_plan(torch.bfloat16)):
            in_f32 = core_model_loading.build_glob_alternation(patterns)[0].search
            widened = (name for name in saved_as if in_f32(name + ".weight_scale") and not in_f32(name + ".weight"))
            self.layers["widened"] |= {saved_as[name] for name in widened}
        if model.can_generate() and getattr(model.config, "is_encoder_decoder", False):
            encoder = next(bare(name) for name, module in model.named_modules() if module is model.get_encoder())
            self.facts["encoder"].add(encoder.removeprefix(model.base_model_prefix + ".") or "encoder")
        self.layers["read"] |= {saved_as[name] for name in read_at_loading(model, {n: linear[n] for n in saved_as})}
        self.facts["base"].add(model.base_model_prefix or "model")

    def follow_names(self, model: Any, linear: dict[str, Any]) -> dict[str, str]:
        """Returns the template in the checkpoint of each linear layer that is loaded as it was saved."""
        transforms = conversion_mapping.get_model_conversion_mapping(model)
        renames = [t for t in transforms if isinstance(t, core_model_loading.WeightRenaming)]
        converters = [t for t in transforms if isinstance(t, core_model_loading.WeightConverter)]
        targets = {source: t.target_patterns for t in converters for source in t.source_patterns}
        state, base, saved_as = model.state_dict(), model.base_model_prefix, {}
        weights = {name: x for name, x in state.items() if x.ndim >= 2 or name.endswith(".weight")}
        weights = {name: x for name, x in weights.items() if name not in model.all_tied_weights_keys}
        for key, x in core_model_loading.revert_weight_conversion(model, weights).items():
            loaded, source = core_model_loading.rename_source_key(key, renames, converters, base, state)
            saved, module = key.removesuffix(".weight"), loaded.removesuffix(".weight")
            if source and source.endswith(".weight") and not re.search(r"\bexperts\b", key):
                self.layers["converted"].add(template(saved))
            if source and module in linear:
                pieces = [loaded.replace(targets[source][0], t).removesuffix(".weight") for t in targets[source]]
                names = [[".".join(words) for words in generalized(saved, piece, base)] for piece in pieces]
                self.facts["reshaped"].add(names[0][0] + ">" + ",".join(sorted({new for _, new in names})))
            elif x.ndim == 3 and re.search("expert|moe", loaded) and not re.search("conv|bias", loaded):
                self.facts["experts"].add("stacked")
            elif x.ndim != 2 or not key.endswith(".weight"):
                continue
            elif source and loaded in state and state[loaded].ndim == 3:
                self.facts["experts"].add("joined")
            elif module in linear:
                saved_as[module] = template(saved)
                self.linear.add(template(saved))
                scale, _ = core_model_loading.rename_source_key(key + "_scale", renames, converters)
                if scale.split(".")[-2] != loaded.split(".")[-2]:
                    self.layers["unscaled"].add(template(saved))
                self.pairs.add(generalized(saved, module, base))
            else:
                self.layers["nonlinear"].add(template(saved))
        for t in converters:
            cuts_weight = len(t.target_patterns) > 1 and t.source_patterns[0].endswith(".weight")
            if cuts_weight and not any(re.search(t.target_patterns[0] + "$", name) for name in state):
                self.facts["absent"].add(t.source_patterns[0].removesuffix(".weight").replace("\\", "").lstrip("."))
        # Some are saved in stacks, and are taken apart as well.
        if self.facts["experts"] and any(re.search(r"experts\\?\.\.?\*", source) for source in targets):
            self.facts["experts"] = {"joined"}
        return saved_as

    def rows(self) -> list[tuple[str, set[str]]]:
        if not self.facts["base"]:
            return []
        self.facts["renamed"] = renamings(self.pairs)
        self.layers["nonlinear"] -= self.linear
        for fact, layers in self.layers.items():
            self.facts[fact] = {"*"} if layers and layers == self.linear else endings(layers, self.linear - layers)
        return [(fact, values) for fact, values in sorted(self.facts.items()) if values]


def shallow(architecture: Architecture) -> Any:
    """Returns the default config, which has every kind of layer, with few enough layers and experts to be quick."""

    def cut(config: Any) -> Any:
        for name, value in vars(config).items():
            if isinstance(value, transformers.PretrainedConfig):
                cut(value)
            elif isinstance(value, int) and value > (most := MOST.get(name, value)):
                setattr(config, name, most)
        return config

    return cut(transformers.CONFIG_MAPPING[architecture.model_type]())


def survey(architecture: Architecture) -> Iterator[str]:
    """Yields the lines of the table for one architecture, or none if it cannot be built."""
    found = Survey()
    for make_config in Architecture.config, shallow:
        # It may lack a library, or have sizes that do not agree.
        with contextlib.suppress(Exception), torch.device("meta"):
            model = architecture.model_class(make_config(architecture))
            found.add(model)
    for fact, values in found.rows():
        yield f"{architecture.model_type}\t{fact}\t{' '.join(sorted(values))}\n"


def with_base_models() -> dict[str, Architecture]:
    """Adds those that have no head for any of the usual tasks, such as CLIP."""
    base = {t: Architecture(t, "base", n if isinstance(n, str) else n[0]) for t, n in MODEL_MAPPING_NAMES.items()}
    return base | every_architecture()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="rewrite the table, where otherwise it is checked")
    parser.add_argument("--only", nargs="+", default=[], metavar="MODEL_TYPE", help="look only at these")
    parser.add_argument("--sample", type=int, help="look only at so many, picked by the seed")
    parser.add_argument("--seed", default="")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    architectures = with_base_models()
    recorded = TABLE.read_text().splitlines(keepends=True)
    # Which others can be built depends on the libraries that happen to be installed.
    chosen = args.only or sorted(architectures if args.write else {line.split("\t")[0] for line in recorded})
    chosen = random.Random(args.seed).sample(chosen, args.sample) if args.sample else chosen
    lines = [line for line in recorded if line.split("\t")[0] in architectures.keys() - chosen]
    for model_type in chosen:
        rows = list(survey(architectures[model_type]))
        if not rows:
            print(f"{model_type} cannot be built, and so is unknown to narrow")
        lines += rows
    lines.sort()
    if args.write:
        TABLE.write_text("".join(lines))
        return 0
    sys.stdout.writelines(difflib.unified_diff(recorded, lines, TABLE.name, "transformers", n=0))
    return int(lines != recorded)


if __name__ == "__main__":
    sys.exit(main())
