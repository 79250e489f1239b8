"""The desk's view of those who are online."""

from playwright.sync_api import expect

from tests.desk.desks import desk
from tests.online.pages import LAPTOP
from tests.online.servers import PROLIFIC, Client, brief, from_prolific, serving, set_online


def test_online_participants_are_listed_beside_the_cubicles(fresh, visitor):
    study = brief(fresh("study1"))
    set_online(study, PROLIFIC)
    with serving(study) as address, desk(study) as staff_address:
        staying = Client(from_prolific(address, "stays")).consent().press("space", "1", "2")
        going = Client(from_prolific(address, "goes")).consent()
        Client(from_prolific(address, "reads"))
        tab = visitor(staff_address, LAPTOP)
        online = tab.page.get_by_role("region", name="Online")
        expect(online.get_by_role("row", name="stays playing bandit (2/3) 2/3")).to_be_visible()
        expect(online.get_by_role("row", name="goes playing")).to_be_visible()
        expect(tab.page.get_by_role("region", name="this-pc")).to_be_visible()
        tab.keep("desk")
        staying.finish()
        expect(online.locator("tbody tr")).to_have_count(1)
        going.socket.close()  # last, since their row stays for only a minute
        expect(online.get_by_role("row", name="goes disconnected")).to_be_visible()
