"""A Git repository for daemons to follow, with keys to sign its commits."""
from support.runner import Runner


class Repository(Runner):
    """Daemons fetch from `url`, and see nothing until it is pushed. `signers` lists Ada's key, and not Eve's."""

    def __init__(self, directory):
        super().__init__(directory / "work")
        self.home, self.url, self.signers = directory, directory / "origin.git", directory / "allowed_signers"
        self.env = {key: value for key, value in self.env.items() if not key.startswith("GIT_")}
        self.env.update(GIT_CONFIG_GLOBAL="/dev/null", GIT_CONFIG_NOSYSTEM="1")
        for name in "ada", "eve":
            self.tool("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", directory / name)
        self.allow("ada")
        self.git("init", "-q", "--bare", "-b", "main", self.url)
        self.git("init", "-q", "-b", "main")

    def allow(self, *names):
        self.signers.write_text("".join(f"{name}@example.org {(self.home / f'{name}.pub').read_text()}"
                                        for name in names))

    def git(self, *arguments, signer="ada"):
        settings = ["user.name=Ada", "user.email=ada@example.org", "gpg.format=ssh", f"commit.gpgSign={bool(signer)}",
                    f"user.signingKey={self.home}/{signer}"]
        return self.tool("git", *(word for setting in settings for word in ("-c", setting)), *arguments).stdout.strip()

    def commit(self, text=None, message="Change the fabric", file="fabric.yaml", signer="ada"):
        if text is not None:
            self.write(file, text)
        self.git("add", "--all")
        self.git("commit", "-q", "--allow-empty", "-m", message, signer=signer)

    def push(self, branch="main"):
        """Returns the commit."""
        self.git("push", "-q", "--force", self.url, f"HEAD:refs/heads/{branch}")
        return self.git("rev-parse", "HEAD")

    def publish(self, *arguments, **options):
        self.commit(*arguments, **options)
        return self.push()


def has_taken(commit):
    """A condition on a daemon's status."""
    return lambda status: (status["git"]["commit"], status["git"]["tip"], status["git"]["problem"]) == \
        (commit, commit, None)
