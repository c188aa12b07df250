"""The addresses that follow from a public copy of the course."""

import re
from dataclasses import dataclass
from urllib.parse import quote

from gpucourse.text.language import tr

GITHUB = "github.com"
# Narrow, since the address ends up in a shell command, and a token in it would be published.
ADDRESS = re.compile(
    r"(?:https?://|(?:ssh://)?git@)?(?:www\.)?(?P<host>[\w-]+(?:\.[\w-]+)+(?::\d+(?=/))?)[:/]"
    r"(?P<path>(?:[\w.-]+/)+[\w.-]+?)(?:\.git)?/?",
    re.ASCII | re.IGNORECASE,
)


@dataclass(frozen=True)
class Repository:
    host: str
    path: str
    branch: str  # the one that holds the site, and so the copies for Colab

    @classmethod
    def at(cls, typed: str, branch: str) -> "Repository":
        found = ADDRESS.fullmatch(typed.strip()) or ADDRESS.fullmatch(f"{GITHUB}/{typed.strip()}")
        if not found or (found["host"].lower() == GITHUB and found["path"].count("/") != 1):
            raise ValueError(
                tr("Give --repository as the address of its front page, such as https://github.com/OWNER/REPO.")
            )
        if not branch.strip():
            raise ValueError(tr("Give --branch as the name of the branch that will hold the site, such as gh-pages."))
        return cls(found["host"].lower(), found["path"], branch.strip())

    @property
    def url(self) -> str:
        return f"https://{self.host}/{self.path}"

    @property
    def on_github(self) -> bool:
        return self.host == GITHUB

    def binder(self, lesson: str) -> str:
        source = f"gh/{self.path}" if self.on_github else f"git/{quote(self.url + '.git', safe='')}"
        return f"https://mybinder.org/v2/{source}/HEAD?labpath=notebooks/{lesson}"

    def colab(self, lesson: str) -> str | None:
        """Colab opens notebooks from GitHub, and from no other host."""
        address = f"https://colab.research.google.com/github/{self.path}/blob/{quote(self.branch)}/colab/{lesson}"
        return address if self.on_github else None

    def file(self, path: str) -> str | None:
        return f"{self.url}/blob/HEAD/{quote(path)}" if self.on_github else None
