"""Small git clones."""

import subprocess

SETTINGS = ("user.name=Test", "user.email=test@example.com", "protocol.file.allow=always")


def git(clone, *words, status=0):
    command = ["git", "-C", clone, *(w for setting in SETTINGS for w in ("-c", setting)), *words]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def write(clone, files):
    """A text of None deletes its file."""
    for name, text in files.items():
        if text is None:
            (clone / name).unlink()
        else:
            (clone / name).parent.mkdir(parents=True, exist_ok=True)
            (clone / name).write_text(text)


def commit(clone, files, message="A change"):
    if not (clone / ".git").exists():
        clone.mkdir(parents=True, exist_ok=True)
        git(clone, "init", "--initial-branch=main")
    write(clone, files)
    git(clone, "add", "--all")
    git(clone, "commit", "--message", message)
