"""Compares weft's tokenizers with `transformers` (folders) and `tokenizers` (files), or races them.

Besides the folders that it is given, it trains a small tokenizer in each family's configuration.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from tokenizers import (
    AddedToken,
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)
from transformers import AutoTokenizer

from harness import HERE, PROGRAMS, print_table
from peer import Json

SAMPLES = [
    "",
    " ",
    "Hello, world! It's 2024; I'LL pay $1234567.89, won't you? We do not . 's",
    "Café naïve Ångström İstanbul ΟΔΟΣ Straße ǅ ﬁ cafe\u0301 a\u0323\u0307 a\u0307\u0323 \u212b",
    "你好，世界。こんにちは、カタカナ ｶﾞ 한국어 \u1112\u1161\u11ab 가\u11a7 𠀀 \uf900",  # noqa: RUF001
    "😀 👩\u200d👩\u200d👧 🇫🇷 ❤\ufe0f👍🏽",
    "Привет שָׁלוֹם مَرْحَبًا नमस्ते สวัสดี ٣٤ ½ Ⅷ",
    "  two   three    12  \n\n\n \t\r\n x\u00a0y\u3000z\u180e \u2028\u0085 ▁ ▁▁a  ",
    "\ufeffnul\x00 \x04\x1c\x7f\u00ad\u200b\ue000\ufffd <0x41> ##ing",
    "x" * 100 + " " + "é" * 101,
]
LLAMA3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
BEHAVIORS = ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
RACED = ["llama2", "llama3", "qwen2", "gemma"]
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]


def manual() -> list[str]:
    """Lines of English and code."""
    pages = sorted((HERE.parent / "docs").glob("*.md"))
    # To transformers, a file with the token "ByteLevel" in its vocabulary is byte-level.
    pages = [page for page in pages if "ByteLevel" not in page.read_text()]
    return [line for page in pages for line in page.read_text().splitlines(keepends=True)]


def random_texts(count: int, added: Sequence[str] = ()) -> list[str]:
    generator = random.Random(0)
    pools = [*SAMPLES[1:], " \n", "".join(manual()).split(), added or "a", added or "1"]

    def part() -> str:
        pool = generator.choice(pools)
        start = generator.randrange(len(pool))
        return "".join(pool[start : start + generator.choice([1, 1, 2, 5])])

    return ["".join(part() for _ in range(generator.randrange(30))) for _ in range(count)]


def train(
    splitter: object, first_tokens: list[str], alphabet: list[str], **options: object
) -> Tokenizer:
    """A BPE tokenizer with no other stage. Some characters of the samples get no token."""
    learner = Tokenizer(models.BPE())
    learner.pre_tokenizer = splitter
    trainer = trainers.BpeTrainer(
        vocab_size=6000,
        special_tokens=first_tokens,
        initial_alphabet=alphabet,
        limit_alphabet=max(len(alphabet), 150),
        max_token_length=16,
        show_progress=False,
    )
    learner.train_from_iterator(manual() + random_texts(200), trainer)
    learned = json.loads(learner.to_str())["model"]
    merges = [tuple(pair) for pair in learned["merges"]]
    return Tokenizer(models.BPE(learned["vocab"], merges, **options))


def start_with(tokenizer: Tokenizer, token: str) -> object:
    return processors.TemplateProcessing(
        single=f"{token} $A",
        pair=f"{token} $A {token}:1 $B:1",
        special_tokens=[(token, tokenizer.token_to_id(token))],
    )


def byte_level(words: str, specials: list[str], ignore_merges: bool) -> Tokenizer:
    splitter = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(words), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    # No merge leads to this token.
    tokenizer = train(splitter, ["ĠStraÃŁe"], alphabet, ignore_merges=ignore_merges)
    tokenizer.pre_tokenizer = splitter
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(specials)
    return tokenizer


def llama3() -> Tokenizer:
    tokenizer = byte_level(LLAMA3_WORDS, ["<|begin_of_text|>", "<|eot_id|>"], ignore_merges=True)
    tokenizer.post_processor = processors.Sequence(
        [processors.ByteLevel(), start_with(tokenizer, "<|begin_of_text|>")]
    )
    return tokenizer


def qwen2() -> Tokenizer:
    words = LLAMA3_WORDS.replace("{1,3}", "")
    tokenizer = byte_level(words, ["<|endoftext|>", "<|im_start|>"], ignore_merges=False)
    tokenizer.add_tokens([AddedToken("<tool_call>", normalized=False)])
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.post_processor = processors.ByteLevel()
    return tokenizer


def sentence_piece(specials: list[str], strips: bool, byte_fallback: bool = True) -> Tokenizer:
    splitter = pre_tokenizers.Metaspace(split=False)
    options = {"unk_token": "<unk>", "fuse_unk": True, "byte_fallback": byte_fallback}
    tokenizer = train(splitter, ["<unk>", *specials, *BYTE_TOKENS], [], **options)
    tokenizer.add_special_tokens(["<unk>", *specials])
    tokenizer.post_processor = start_with(tokenizer, specials[0])
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence(steps + [decoders.Strip(" ", left=1)] * strips)
    return tokenizer


def llama2() -> Tokenizer:
    tokenizer = sentence_piece(["<s>", "</s>"], strips=True)
    steps = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    tokenizer.normalizer = normalizers.Sequence(steps)
    return tokenizer


def phi3() -> Tokenizer:
    tokenizer = llama2()
    names = ["<|user|>", "<|end|>"]
    tokenizer.add_special_tokens([AddedToken(x, rstrip=True, normalized=False) for x in names])
    return tokenizer


def gemma() -> Tokenizer:
    tokenizer = sentence_piece(["<bos>", "<eos>", "<pad>", "<mask>"], strips=False)
    tokenizer.normalizer = normalizers.Replace(" ", "▁")
    tokenizer.pre_tokenizer = pre_tokenizers.Split(" ", "merged_with_previous")
    tokenizer.add_tokens([AddedToken(x, normalized=False) for x in ["\n", "\n\n", "▁▁", "<b>"]])
    return tokenizer


def unusual(behavior: str) -> Tokenizer:
    """Settings that weft takes, though these families leave them alone."""
    tokenizer = sentence_piece(["<s>"], strips=False, byte_fallback=False)
    tokenizer.normalizer = normalizers.BertNormalizer(clean_text=False, strip_accents=False)
    split = pre_tokenizers.Split(Regex(r"[aeiou,]"), behavior, invert=behavior == "isolated")
    steps = [pre_tokenizers.Digits(), pre_tokenizers.Metaspace(prepend_scheme="first"), split]
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
    tokenizer.decoder = decoders.Metaspace()
    tokenizer.post_processor = processors.BertProcessing(("<unk>", 0), ("<s>", 1))
    tokenizer.add_tokens(
        [
            AddedToken("[L]", lstrip=True, normalized=False),
            AddedToken("[both]", lstrip=True, rstrip=True),
            AddedToken("one", single_word=True),
        ]
    )
    return tokenizer


def write_families(root: Path) -> Iterator[Path]:
    extended = qwen2()
    size = extended.get_vocab_size()
    more_tokens = {
        size - 3: {"content": "<|endoftext|>", "special": True, "normalized": False},
        size - 2: {"content": "<|im_start|>", "special": True, "normalized": False},
        size - 1: {"content": "<tool_call>", "rstrip": True, "normalized": False},
        size: {"content": "<|new|>", "special": True, "normalized": False},
    }
    families = [
        ("llama2", llama2(), "llama", {"tokenizer_class": "LlamaTokenizer"}),
        ("llama2-legacy", llama2(), "llama", {"tokenizer_class": "LlamaTokenizer", "legacy": True}),
        ("llama3", llama3(), "llama", {"tokenizer_class": "PreTrainedTokenizerFast"}),
        ("qwen2", qwen2(), "qwen2", {"tokenizer_class": "Qwen2Tokenizer"}),
        ("qwen2-extended", extended, "qwen2", {"added_tokens_decoder": more_tokens}),
        ("gemma", gemma(), "gemma", {"tokenizer_class": "GemmaTokenizer"}),
        ("phi3", phi3(), "phi3", {"tokenizer_class": "LlamaTokenizer"}),
        *((x, unusual(x), "llama", {"tokenizer_class": "TokenizersBackend"}) for x in BEHAVIORS),
    ]
    for name, tokenizer, model_type, config in families:
        folder = root / name
        folder.mkdir()
        tokenizer.save(str(folder / "tokenizer.json"))
        (folder / "config.json").write_text(json.dumps({"model_type": model_type}))
        (folder / "tokenizer_config.json").write_text(json.dumps(config))
        yield folder


def run_weft(mode: str, path: Path, request: object) -> list[Any]:
    command = [str(PROGRAMS / "bench_tokenize"), mode, str(path)]
    return list(json.loads(subprocess.check_output(command, input=json.dumps(request).encode())))


def cases_for(peer: Tokenizer, count: int) -> list[Json]:
    texts = SAMPLES + random_texts(
        count, [x.content for x in peer.get_added_tokens_decoder().values()]
    )
    generator = random.Random(0)
    few = texts[: len(texts) // 8]
    seconds = [x for x in few if x]  # To transformers, an empty second text is none.
    ids = [generator.choices(range(peer.get_vocab_size()), k=8) for _ in few]
    return [
        *({"text": text} for text in texts),
        *({"text": x, "add_special_tokens": False, "split_special_tokens": True} for x in few),
        *({"text": x, "max_length": generator.randrange(4, 40)} for x in few),
        *(
            {"text": x, "pair": generator.choice(seconds), "max_length": generator.randrange(6, 80)}
            for x in few
        ),
        *({"ids": x} for x in ids),
    ]


def encode_as_file(peer: Tokenizer, case: Json) -> tuple[list[int], list[int]]:
    peer.no_padding()
    peer.enable_truncation(case.get("max_length", 2**31))
    peer.encode_special_tokens = case.get("split_special_tokens", False)
    adds = case.get("add_special_tokens", True)
    encoding = peer.encode(case["text"], case.get("pair"), add_special_tokens=adds)
    return encoding.ids, encoding.type_ids


def encode_as_folder(peer: AutoTokenizer, case: Json) -> tuple[list[int], list[int]]:
    options = {"text_pair" if key == "pair" else key: value for key, value in case.items()}
    encoding = peer(**options, truncation="max_length" in case, return_token_type_ids=True)
    return encoding.input_ids, encoding.token_type_ids


def count_differences(path: Path, count: int) -> tuple[int, int]:
    """How many cases there are, and how many differ. It prints the first few of those."""
    if path.is_dir():
        peer = AutoTokenizer.from_pretrained(path, model_max_length=2**31)
        cases, encode = cases_for(peer.backend_tokenizer, count), partial(encode_as_folder, peer)
    else:
        peer = Tokenizer.from_file(str(path))
        cases, encode = cases_for(peer, count), partial(encode_as_file, peer)
    differences = 0
    for case, got in zip(cases, run_weft("check", path, cases), strict=True):
        ids, type_ids = (case["ids"], []) if "ids" in case else encode(case)
        want = {"ids": ids, "type_ids": type_ids if case.get("pair") else got["type_ids"]}
        for key, skips in [("text", False), ("plain_text", True)]:
            text = peer.decode(ids, skip_special_tokens=skips)
            want[key] = got[key] if keeps_more_characters(got[key], text) else text
        if got != want:
            differences += 1
            if differences <= 3:
                print(f"{path}: {case}\n  weft: {got}\n  peer: {want}")
    return len(cases), differences


def keeps_more_characters(ours: str, theirs: str) -> bool:
    """For one bad byte, the peer replaces a whole run of <0x..> tokens, and weft does not."""
    pattern = re.sub("\ufffd+", lambda run: f".{{1,{len(run[0])}}}", re.escape(theirs))
    return "\ufffd" in ours and re.fullmatch(pattern, ours, re.DOTALL) is not None


def check(folders: Sequence[Path], count: int) -> bool:
    paths = [path for folder in folders for path in (folder, folder / "tokenizer.json")]
    counts = [count_differences(path, count) for path in paths]
    rows = [
        [folder.name, str(counts[2 * i][0]), str(counts[2 * i][1]), str(counts[2 * i + 1][1])]
        for i, folder in enumerate(folders)
    ]
    print_table(["Tokenizer", "Cases", "Unlike transformers", "Unlike tokenizers"], rows)
    return all(differences == 0 for _, differences in counts)


def race_row(path: Path, workloads: list[list[str]]) -> list[str]:
    peer = Tokenizer.from_file(str(path))
    peer.no_padding()
    peer.no_truncation()
    # Its fastest call, which works out no offsets. Its cache of words is warm after one round.
    jobs = [partial(peer.encode_batch_fast, texts) for texts in workloads]
    jobs.insert(0, partial(Tokenizer.from_file, str(path)))
    theirs = [min(timeit.repeat(job, number=1, repeat=3)) for job in jobs]
    ours = run_weft("race", path, workloads)
    cells = [f"{1e3 * x:.1f} ({y / x:.1f}x)" for x, y in zip(ours, theirs, strict=True)]
    return [path.parent.name, *cells]


def race(folders: Sequence[Path]) -> None:
    size = 250_000
    workloads = {
        "lines": manual(),
        "one text": ["".join(manual())],
        "many scripts": random_texts(2000),
        "no space": ["".join(random.Random(0).choices("etaoinshr", k=size))],
        "spaces": [" " * size],
    }
    sizes = [f"{name}, {len(''.join(x).encode()) // 1000} kB" for name, x in workloads.items()]
    rows = (race_row(folder / "tokenizer.json", list(workloads.values())) for folder in folders)
    print_table(["weft's ms (speed-up)", "load", *sizes], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="of downloaded models")
    parser.add_argument("--texts", type=int, default=1000, help="how many random ones")
    parser.add_argument("--race", action="store_true", help="on one thread")
    arguments = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    with tempfile.TemporaryDirectory() as root:
        folders = [*arguments.folders, *write_families(Path(root))]
        if arguments.race:
            race([*arguments.folders, *(Path(root) / name for name in RACED)])
        elif not check(folders, arguments.texts):
            sys.exit("the tokenizers differ")


if __name__ == "__main__":
    main()
