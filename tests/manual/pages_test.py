"""Every block of the manual has a test, and every link leads somewhere."""

import re

import pages
import pytest

# Bazel gives a test only the files that it declares, as links into the checkout.
CHECKOUT = (pages.ROOT / "README.md").resolve().parent

CPP = "tests/manual/cpp_test.cc"
PYTHON = "tests/manual/python_test.py"
SHELL = "tests/manual/shell_test.py"
PACKAGE = "client/python/package_test.py"

# The file that runs a page's blocks of each language. `text` is output or a formula.
RUN_BY = {
    "README.md": {"sh": SHELL},
    "docs/backends.md": {"sh": SHELL},
    "docs/classic.md": {"python": PYTHON},
    "docs/client.md": {"cpp": CPP},
    "docs/command-line.md": {"sh": SHELL},
    "docs/daemon.md": {"sh": SHELL, "toml": SHELL},
    # Its section "What is checked" names the lines that need systemd, Docker or a cluster.
    "docs/deploy.md": {"sh": "deploy/deploy_test.py"},
    # The soak's command lines take minutes, and one a GPU. That test runs short forms of both.
    "docs/faults.md": {"python": PYTHON, "sh": "tests/soak/soak_test.py"},
    "docs/enqueue.md": {"python": PYTHON},
    "docs/grpc.md": {"sh": "tests/integration/grpcurl_test.py"},
    "docs/integrations.md": {"python": PYTHON},
    "docs/kernels.md": {"slang": CPP, "json": SHELL},
    "docs/model-files.md": {"python": PYTHON},
    # It leaves the blocks that need MuJoCo Warp to `./dev check mujoco`.
    "docs/mujoco.md": {"python": "tests/mujoco/manual_test.py"},
    "docs/opengl.md": dict.fromkeys(["sh", "python"], "tests/mujoco/job_test.py"),
    "docs/operations.md": {"sh": SHELL},
    "docs/python.md": {"python": PACKAGE},
    "docs/robots.md": {"xml": PYTHON, "python": PYTHON, "cpp": CPP},
    "docs/security.md": {"sh": SHELL},
    "docs/sensors.md": {"python": PACKAGE, "cpp": CPP},
    "docs/sharing.md": {"cpp": CPP},
    "docs/usd.md": {"python": PYTHON},
    # `./dev check` runs these, which need the packages, or what the environment lacks.
    "docs/install.md": dict.fromkeys(["sh", "python", "cpp", "cmake"], "tools/trials/manual.py"),
    "docs/newton.md": {"python": "tests/newton/renderer_test.py"},
    "docs/jax.md": {"python": "tests/jax/playground_test.py"},
    "docs/mjlab.md": {"python": "tests/mjlab/mjlab_test.py"},
    "docs/ray.md": {"python": "tests/ray/fleet_test.py"},
}


@pytest.mark.parametrize("page", sorted({*pages.PAGES, *RUN_BY}))
def test_each_block_has_a_test(page):
    tests = RUN_BY.get(page, {})
    assert pages.languages(page) - {"text"} == set(tests)
    for test in tests.values():
        assert (CHECKOUT / test).is_file()


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", pages.prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = ((CHECKOUT / page).parent / path).resolve() if path else CHECKOUT / page
    return target.exists() and (not anchor or anchor in anchors(str(target)))


@pytest.mark.parametrize("page", pages.PAGES)
def test_each_relative_link_leads_somewhere(page):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", pages.prose(page))
    assert [link for link in links if not leads_somewhere(page, link)] == []


def test_the_readme_links_to_each_page():
    readme = pages.prose("README.md")
    assert [page for page in pages.PAGES[1:] if f"]({page}" not in readme] == []
