"""Write tests/data/peft/ with the `peft` package, which the tests themselves do without.

    pip install peft && python -m tools.write_peft_samples

Each folder is a random adapter for the demo model. Beside it is one pass of upstream's model as PEFT runs it, unmerged.
"""

from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import save_file

from echo_cpu.bench.oracle import upstream, upstream_dit
from echo_cpu.weights.checkpoint import open_checkpoint

FOLDER = Path(__file__).parents[1] / "tests/data/peft"
TEXT, TIME = "A borrowed accent.", 0.62
CONFIGS: dict[str, dict[str, Any]] = {
    "plain": {"r": 2, "lora_alpha": 24, "target_modules": r"blocks\.[01]\..*\.(wq|wv_text|w2)", "lora_dropout": 0.05},
    "patterns": {
        "r": 2,
        "lora_alpha": 0.5,
        "target_modules": ["blocks.1.attention.wo", "blocks.0.mlp.w3", "text_embedding", "out_proj"],
        "rank_pattern": {"wo": 3},
        "alpha_pattern": {r"^blocks\.0\.mlp\.w3": 2, "embedding": 100},  # the second is not a whole part of a name
        "use_rslora": True,
    },
}


def main() -> None:
    ids, mask = upstream("inference").get_text_input_ids_and_mask([TEXT], None)
    for name, options in CONFIGS.items():
        torch.manual_seed(0)
        config = LoraConfig(init_lora_weights=False, **options)  # random, where it would start as no change
        model, x = get_peft_model(upstream_dit(open_checkpoint("demo")), config).eval(), torch.randn(8, 80)
        model.save_pretrained(FOLDER / name)
        (FOLDER / name / "README.md").unlink()  # an empty form
        with torch.no_grad():
            caches = model.get_kv_cache_text(ids, mask), model.get_kv_cache_speaker(torch.zeros(1, 4, 80))
            velocity = model(x[None], torch.tensor([TIME]), mask, torch.zeros(1, 4).bool(), *caches)[0]
        save_file({"x": x, "velocity": velocity}, FOLDER / f"{name}.safetensors", {"text": TEXT, "time": str(TIME)})


if __name__ == "__main__":
    main()
