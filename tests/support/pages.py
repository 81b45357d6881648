"""The manual's pages, wherever they lie."""
import re


def broken_links(pages):
    """Each relative link to a file that is not there, with its page."""
    def targets(page):
        prose = re.sub(r"^ *```.*?^ *```$|`[^`]*`", "code", page.read_text(), flags=re.M | re.S)
        return re.findall(r"\]\((?!\w+:)([^)\s#]+)", prose)
    return [(page.name, target) for page in pages for target in targets(page) if not (page.parent / target).exists()]
