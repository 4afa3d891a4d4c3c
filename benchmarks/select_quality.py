"""How often `select` shows a right file, for the queries in select_queries.txt.

    python benchmarks/select_quality.py FOLDER [--embeddings]

FOLDER holds the sources, each under the name of its section. Go, Rust and Java are Debian 12's source
packages; TypeScript is `src/` of @tanstack/query-core 5, @trpc/server 10, immer 10 and zod 3.25.
The model that wrote the ranking wrote the queries too, from lists of file names and before any search.
"""

import sys
from pathlib import Path

from compactdiff import select


def main(folder, embeddings=False):
    for name, queries in read_queries().items():
        first = among_three = 0
        for query, answers in queries:
            snippets = select(query, Path(folder, name), embeddings=embeddings).snippets
            right = [f"/{snippet.path}".endswith(answers) for snippet in snippets]
            first += any(right[:1])
            among_three += any(right)
        print(f"{name}: of {len(queries)} queries, {among_three} in the top 3 and {first} first")


def read_queries():
    sections = {}
    for line in Path(__file__).with_name("select_queries.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            queries = sections[line.strip("[]")] = []
        elif not line.startswith("#"):
            query, answers = line.split(" | ")
            queries.append((query, tuple(f"/{answer}" for answer in answers.split())))
    return sections


if __name__ == "__main__":
    main(sys.argv[1], "--embeddings" in sys.argv[2:])
