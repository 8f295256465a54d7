"""python -m tools.docs: bring the generated files up to date."""

from tools import docs

for name, text in docs.drift().items():
    path = docs.ROOT / name
    if text is None:
        path.unlink()
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    print("removed" if text is None else "wrote", name)
