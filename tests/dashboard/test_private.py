"""The dashboard of a `Client.local` server, in a real browser."""

from playwright.sync_api import expect

import nextbest_client as nb
from tests.client.support import create_study
from tests.dashboard.examples import pasted


def test_the_private_url_opens_the_dashboard_and_the_plain_one_says_so(page, tmp_path):
    with nb.Client.local(tmp_path / "studies.db", workers=1) as client:
        create_study(client, "mine").ask().tell(0.8125)
        page.goto(client.private_url)
        page.get_by_role("link", name="mine").click()
        expect(page).to_have_url(f"{client.private_url}/studies/mine")
        expect(page.get_by_text("0.8125").first).to_be_visible()
        page.goto(f"{client.private_url}/docs#list_studies")
        command = page.locator("#list_studies .copyable pre").inner_text()
        assert '"mine"' in pasted(command)
        assert "nbk_" not in command.partition("curl")[2]
        assert "client.private_url" in page.goto(client.url).text()
