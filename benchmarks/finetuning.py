"""Times fine-tuning beside the stock Trainer, with one recipe: PEERS -m benchmarks.finetuning

The task is whether an abstract reports a study in humans. Each side is timed from the model's folder to a saved model,
with a validation pass after each epoch, in batches of the Trainer's default size. Each seed is a round. The defaults
are enough for the speed. For an MCC that means something, take a small model and more items:
--model sentence-transformers/all-MiniLM-L6-v2 --items 480 --held-out 534 --max-tokens 32 --batch-size 16 --epochs 2
--learning-rate 1e-4 --seeds 8
"""

import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import mean

import transformers
from scipy.stats import ttest_rel
from sklearn.metrics import matthews_corrcoef

from benchmarks.side_by_side import Stopwatch, abstracts, encoder_work, options
from harness.core.progress import Progress
from harness.models.encoder.finetune import Examples, TrainingJob, finetune
from harness.models.encoder.inference import Encoder
from harness.models.encoder.recipe import Recipe

PEER = "the Trainer by default (fp32)"
WATCHED = 0.125  # Validation items for each training item, in the timed pass after each epoch.


def examples(split, count):
    found = abstracts(split, count)
    return Examples([one.item.text for one in found], [int(one.gold.startswith("Human")) for one in found])


def ours(job, train, validation, folder):
    finetune(job, train, validation, folder, Progress(quiet=True))


def trainer(job, train, validation, folder):
    """With its defaults (fp32, random batches padded to their longest), and like ours keeping the best epoch."""
    recipe = job.recipe
    transformers.set_seed(recipe.seed)
    tokenizer = transformers.AutoTokenizer.from_pretrained(job.base.folder)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(job.base.folder, num_labels=2)
    train, validation = (
        [
            tokenizer(text, truncation=True, max_length=job.max_tokens) | {"label": label}
            for text, label in zip(*part, strict=True)
        ]
        for part in (train, validation)
    )
    arguments = transformers.TrainingArguments(
        folder / "checkpoints",
        num_train_epochs=recipe.epochs,
        per_device_train_batch_size=recipe.batch_size,
        learning_rate=recipe.learning_rate,
        warmup_steps=recipe.warmup,
        weight_decay=recipe.weight_decay,
        seed=recipe.seed,
        eval_strategy="epoch",
        save_strategy="epoch",
        load_best_model_at_end=True,
        use_cpu=job.device.name == "cpu",
        report_to="none",
        disable_tqdm=True,
    )
    stock = transformers.Trainer(
        model, arguments, train_dataset=train, eval_dataset=validation, processing_class=tokenizer
    )
    stock.remove_callback(transformers.PrinterCallback)
    stock.train()
    stock.save_model(folder)


def main():
    sizes = {"items": 16, "held_out": 0, "max_tokens": 512, "batch_size": 8, "epochs": 1, "seeds": 3}
    given = options(__doc__, model="google-bert/bert-base-uncased", learning_rate=3e-5, **sizes)
    train, held_out = examples("train", given.items), examples("test", given.held_out)
    validation = examples("validation", max(1, int(WATCHED * len(train.texts))))
    settings = {name: getattr(given, name) for name in ("epochs", "batch_size", "learning_rate")}
    watch, scores = Stopwatch(given), defaultdict(list)
    # Before the timing starts, so that neither side pays for the imports.
    base = Encoder("AutoModelForSequenceClassification", given.weights.folder, given.device, given.max_tokens)
    assert transformers.Trainer
    for seed in range(given.seeds):
        recipe = Recipe(**settings, seed=seed, class_weights="none", patience=given.epochs)
        job = TrainingJob("benchmark", given.weights, ["other", "human"], recipe, given.max_tokens, given.device)
        for who, run in {"harness": ours, PEER: trainer}.items():
            with tempfile.TemporaryDirectory() as name:
                with watch.timing(who):
                    run(job, train, validation, Path(name))
                if held_out.texts:
                    fitted = Encoder("AutoModelForSequenceClassification", Path(name), given.device, given.max_tokens)
                    labels = fitted.logits(fitted.tokenize(held_out.texts)[0]).argmax(-1)
                    scores[who].append(matthews_corrcoef(held_out.labels, labels))
    lengths, watched = (list(map(len, base.tokenize(part.texts)[0])) for part in (train, validation))
    print(f"{given.model} on {len(lengths)} abstracts of {mean(lengths):.0f} tokens on average\n")
    # The backward pass is twice the forward one.
    work, rounds = encoder_work(base.model.config, lengths * 3 + watched), given.epochs * given.seeds
    mcc = {who: f"{mean(each):.3f} ({', '.join(f'{one:.2f}' for one in each)})" for who, each in scores.items()}
    watch.report(rounds * len(lengths), rounds * work, **({"Held-out MCC (by seed)": mcc} if mcc else {}))
    watch.against(f"Fine-tuning on {len(lengths)} abstracts, {given.seeds} times", PEER, 5, rounds * work)
    if mcc and given.seeds > 1:
        low, high = ttest_rel(scores["harness"], scores[PEER]).confidence_interval()
        interval = f"95% confidence interval {low:+.3f} to {high:+.3f}"
        print(f"The harness's MCC minus the Trainer's: {(low + high) / 2:+.3f} ({interval})")


if __name__ == "__main__":
    main()
