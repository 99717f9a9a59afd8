"""Times cases in worker processes that take turns, and returns their replicates.

    setup = Setup.of_runner("tfdyno.measure.commands")
    tasks = [Task(commands.case(words), setup) for words in (["ls"], ["ls", "-l"])]
    series = rounds.measure(tasks, Goal(rounds=5))

The caller's side is `tasks`, `rounds`, `round`, `supply` and `processes`. The worker's side is
`worker`, `timing`, `turns`, `cache` and `lifetime`. Both use `cases` and `forks`.
"""
