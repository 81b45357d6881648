"""Does what a page of the manual shows: its files, its edits and its console sessions."""
import re
import textwrap

from support.runner import FABCTL

BLOCK = re.compile(r"^(?P<indent> *)(?P<fence>```|~~~)(?P<language>.*?)\n(?P<text>.*?)^(?P=indent)(?P=fence)$",
                   re.M | re.S)
CALL = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.M)


def edit(path, old, new):
    text = path.read_text()
    assert text.count(old) == 1, f"{path.name} must have this once:\n{old}"
    path.write_text(text.replace(old, new))


def change_file(directory, language, text):
    """```yaml title="FILE" is the whole file. ```diff title="FILE" edits it, in parts that a line "@@" separates."""
    kind, name = re.fullmatch(r'(yaml|diff) title="(.*)"', language).groups()
    if kind == "yaml":
        (directory / name).write_text(text)
        return
    for part in text.split("@@\n"):
        old, new = ("".join(line[1:] for line in part.splitlines(True) if line[0] != other) for other in "+-")
        edit(directory / name, old, new)


def with_statuses(script):
    """For `bash -e`: a line that ends in "# exits N" or "# exits N: why" must have that status."""
    return re.sub(r"(?m)^(.*?) +# exits (\d)(:.*)?$", r"code=0; \1 || code=$?; [ $code = \2 ]", script)


def shows(shown, printed):
    """A line "..." stands for one or more lines."""
    pattern = "".join(r"(?:.*\n)+?" if line.strip() == "..." else re.escape(line) for line in shown.splitlines(True))
    return re.fullmatch(pattern, printed)


def cut_alike(shown, printed):
    """If the page has one cut, as many lines stay before and after it."""
    old, new = [line.strip() for line in shown.splitlines()], printed.splitlines(True)
    if old.count("...") != 1 or len(new) < len(old):
        return printed
    cut = old.index("...")
    return "".join([*new[:cut], "...\n", *new[len(new) - len(old) + cut + 1:]])


class Terminal:
    """A shell in the runner's directory, with fabctl on its PATH and a Git identity. A `cd` lasts."""

    def __init__(self, runner, home):
        self.runner, self.home = runner, home
        (home / "bin").mkdir(parents=True)
        (home / "bin/fabctl").symlink_to(FABCTL)
        (home / ".gitconfig").write_text("[user]\nname = Ada\nemail = ada@example.org\n")
        runner.env = {key: value for key, value in runner.env.items() if not key.startswith(("GIT_", "XDG_"))}
        runner.env.update(HOME=str(home), PATH=f"{home}/bin:{runner.env['PATH']}", GIT_CONFIG_NOSYSTEM="1",
                          LC_ALL="C.UTF-8")

    def type(self, command):
        """Returns both streams, as the terminal shows them."""
        script = f"exec 2>&1\n{with_statuses(command)}\n[ $? = 0 ]\npwd >~/pwd"
        printed = self.runner.tool("bash", "-eo", "pipefail", "-c", script)
        self.runner.dir = self.home / (self.home / "pwd").read_text().strip()
        return "".join(line.rstrip() + "\n" for line in printed.stdout.splitlines())

    def replay(self, page):
        """Returns the page's text with the real output, wherever a console block shows something else."""
        def call(found):
            printed = self.type(found[1])
            return found[0] if shows(found[2], printed) else f"$ {found[1]}\n{cut_alike(found[2], printed)}"

        def block(found):
            language, text = found["language"], textwrap.dedent(found["text"])
            if language == "console":
                assert text.startswith("$ "), text
                text = textwrap.indent(CALL.sub(call, text), found["indent"])
                fence = found["indent"] + ("~~~" if "```" in text else found["fence"])
                return f"{fence}console\n{text}{fence}"
            if re.fullmatch(r'(yaml|diff) title=".*"', language):
                change_file(self.runner.dir, language, text)
            elif language == "yaml" and text.startswith("version:"):
                self.runner.write("fabric.yaml", text)
            return found[0]

        return BLOCK.sub(block, page)
