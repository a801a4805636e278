"""A click does what it was aimed at, once, and nothing that was typed is lost."""

import asyncio
import re
from contextlib import asynccontextmanager

from playwright.async_api import expect

from tests.system.browser.support import after_an_update, button, centre_of, field, link

FIRST, SECOND = "+15550100123", "+15550100124"


def is_opted_out(postroom, number):
    return postroom.sns.check_if_phone_number_is_opted_out(phoneNumber=number)["isOptedOut"]


def text(postroom, number):
    postroom.sns.publish(PhoneNumber=number, Message=f"for {number}")
    postroom.settle()


async def click_again_in_the_same_run(page, target):
    """The second half of a double click, as it lands on a page that has loaded in between."""
    await page.mouse.move(*await centre_of(target))
    await page.mouse.down(click_count=2)
    await page.mouse.up(click_count=2)


@asynccontextmanager
async def still_loading(page, address):
    """Inside the block, the page shows and one of its modules has not arrived."""
    may_arrive = asyncio.Event()

    async def hold(route):
        await may_arrive.wait()
        await route.continue_()

    await page.route("**/forms.js", hold)
    await page.goto(address, wait_until="commit")
    yield
    may_arrive.set()
    await page.wait_for_load_state()


async def test_a_filter_that_is_typed_while_the_page_loads_takes_effect(page, postroom):
    for number in FIRST, SECOND:
        text(postroom, number)

    async with still_loading(page, "/inbox/phone"):
        await field(page, "Search the inbox").fill(f"for {FIRST}")

    await expect(page.get_by_role("list", name="Phones").locator("strong")).to_have_text([FIRST])


async def test_a_button_that_is_clicked_while_the_page_loads_acts_once(page, postroom):
    postroom.sqs.create_queue(QueueName="jobs")
    pause = page.locator("#pause")

    async with still_loading(page, "/queues/jobs"):
        # The module behind Pause has run, and the one that opens dialogs has not.
        await page.evaluate("import('/static/live.js').then(() => {})")
        await pause.click()
        await page.locator("[data-opens-dialog]").first.click()

    await expect(page.locator("dialog[open]")).to_be_visible()
    await expect(pause).to_have_attribute("aria-pressed", "true")


async def test_a_message_that_is_released_while_the_page_loads_is_answered_in_place(page, postroom):
    postroom.client.create_queue("jobs").send("one")
    await page.goto("/queues/jobs")
    await button(page, "Receive").click()
    await expect(button(page, "Release")).to_be_visible()
    await page.wait_for_load_state()

    async with still_loading(page, page.url.partition("#")[0]):
        await button(page, "Release").click()

    await expect(page.locator("#received").get_by_role("status")).to_contain_text("Released")


async def test_a_double_click_advances_the_clock_once(page, postroom):
    await page.goto("/clock")
    step = page.get_by_role("button", name="30 seconds")
    await step.click()
    await expect(page.get_by_text("The clock has moved")).to_be_visible()
    await click_again_in_the_same_run(page, step)

    await after_an_update(page)
    assert postroom.clock_offset() == 30


async def test_a_double_click_does_not_undo_a_stop_on_the_next_page(page, postroom):
    text(postroom, FIRST)
    await page.goto("/inbox/phone")
    await button(page, "Reply STOP").click()
    await click_again_in_the_same_run(page, button(page, "Reply START"))

    await after_an_update(page)
    assert is_opted_out(postroom, FIRST)


async def test_a_form_is_sent_once_however_often_it_is_submitted_meanwhile(page, postroom):
    posts, all_submitted = [], asyncio.Event()

    async def answer_slowly(route):
        if route.request.method == "POST":
            posts.append(route.request.post_data)
            await all_submitted.wait()
        await route.continue_()

    await page.goto("/clock")
    await page.route("**/clock", answer_slowly)
    await field(page, "Another step").fill("1m")
    # Playwright's own actions wait for a navigation to end, so the page presses the button.
    await button(page, "Advance").evaluate("""async (button) => {
        for (let count = 0; count < 3; count++) {
            button.click();
            await new Promise((done) => setTimeout(done, 50));
        }
    }""")
    all_submitted.set()

    await expect(page.get_by_text("The clock has moved")).to_be_visible()
    assert (len(posts), postroom.clock_offset()) == (1, 60)


async def test_a_text_to_another_phone_leaves_the_open_one_in_place(page, postroom):
    text(postroom, FIRST)
    await page.goto("/inbox/phone")
    text(postroom, SECOND)
    await expect(page.locator("main")).to_contain_text(SECOND)

    await button(page, "Reply STOP").click()

    await expect(button(page, "Reply START")).to_be_visible()
    assert (is_opted_out(postroom, FIRST), is_opted_out(postroom, SECOND)) == (True, False)


async def test_new_mail_does_not_replace_the_mail_being_read(page, postroom):
    topic = postroom.sns.create_topic(Name="news")["TopicArn"]
    await page.goto("/inbox")
    for address in ("first@example.com", "second@example.com"):
        postroom.sns.subscribe(TopicArn=topic, Protocol="email", Endpoint=address)
        await expect(page.locator("main")).to_contain_text(address)

    await expect(page.get_by_role("article")).to_contain_text("first@example.com")


async def test_a_row_stays_under_the_pointer_until_the_pointer_leaves(page, postroom):
    postroom.sqs.create_queue(QueueName="middle")
    await page.goto("/queues")
    aimed_at = await centre_of(link(page, "middle"))
    await page.mouse.move(*aimed_at)

    postroom.sqs.create_queue(QueueName="before-it")
    await expect(page.get_by_text("An update is waiting")).to_be_visible()
    await after_an_update(page)
    assert await centre_of(link(page, "middle")) == aimed_at
    await page.mouse.move(1, 1)
    await expect(link(page, "before-it")).to_be_visible()
    await expect(page.get_by_text("An update is waiting")).to_be_hidden()

    # An update that moves nothing under the pointer is not held up.
    aimed_at = await centre_of(link(page, "middle"))
    await page.mouse.move(*aimed_at)
    postroom.sqs.create_queue(QueueName="next")
    await expect(link(page, "next")).to_be_visible()
    await page.mouse.click(*aimed_at)
    await expect(page).to_have_url(re.compile("/queues/middle$"))


async def test_a_focused_button_does_not_turn_into_its_opposite(page, postroom):
    text(postroom, FIRST)
    await page.goto("/inbox/phone")
    await page.keyboard.press("Tab")
    await button(page, "Reply STOP").focus()

    stop = {"action": "reply", "phone": FIRST, "keyword": "STOP"}
    assert (await page.request.post("/inbox/phone", form=stop)).ok
    await after_an_update(page)

    await expect(button(page, "Reply START")).to_be_visible()
    await expect(button(page, "Reply START")).not_to_be_focused()


async def test_typed_input_outlasts_back_and_reload_until_it_is_used(page, postroom, complaints):
    async def holds_what_was_typed():
        await expect(field(page, "Name")).to_have_value("no spaces")
        await expect(field(page, "Tag key").nth(1)).to_have_value("cost")
        await expect(field(page, "Tag key").nth(1)).to_be_visible()

    await page.goto("/new/queue")
    await field(page, "Name").fill("no spaces")
    await page.get_by_text("Up to 50").click()
    await field(page, "Tag key").fill("team")
    await button(page, "Add another tag").click()
    await field(page, "Tag key").nth(1).fill("cost")
    await link(page, "Topics").click()
    await expect(page.get_by_text("No topics yet")).to_be_visible()
    await page.go_back()
    await holds_what_was_typed()

    await button(page, "Create queue").click()
    await expect(page.get_by_text("Name must be")).to_be_visible()
    await page.wait_for_load_state()
    assert "status of 400" in complaints.pop()
    await page.reload()
    await expect(page.get_by_text("Name must be")).to_be_hidden()
    await holds_what_was_typed()

    await field(page, "Name").fill("jobs")
    await button(page, "Create queue").click()
    await expect(page.get_by_text("Created.")).to_be_visible()
    url = postroom.sqs.get_queue_url(QueueName="jobs")["QueueUrl"]
    assert postroom.sqs.list_queue_tags(QueueUrl=url)["Tags"] == {"team": "", "cost": ""}


async def test_one_form_keeps_its_input_while_another_is_used(page, postroom):
    topic = postroom.sns.create_topic(Name="news")["TopicArn"]
    postroom.sns.subscribe(TopicArn=topic, Protocol="sms", Endpoint=FIRST)
    await page.goto("/topics/news")
    await field(page, "Body").fill("half written")
    await button(page, "Unsubscribe").click()
    await button(page.get_by_role("dialog"), "Unsubscribe").click()
    await expect(page.get_by_text("Unsubscribed.")).to_be_visible()
    await expect(field(page, "Body")).to_have_value("half written")

    await button(page, "Publish message").click()
    await expect(page.get_by_role("status").filter(has_text="Published")).to_be_visible()
    await page.wait_for_load_state()
    await expect(field(page, "Body")).to_have_value("")


async def test_a_restored_edit_changes_only_what_was_typed(page, postroom):
    url = postroom.sqs.create_queue(QueueName="jobs")["QueueUrl"]
    await page.goto("/queues/jobs/edit")
    await field(page, "Visibility timeout").fill("45s")
    postroom.sqs.set_queue_attributes(QueueUrl=url, Attributes={"DelaySeconds": "7"})

    await page.reload()
    await button(page, "Save").click()

    await expect(page.get_by_text("Saved.")).to_be_visible()
    names = ["VisibilityTimeout", "DelaySeconds"]
    saved = postroom.sqs.get_queue_attributes(QueueUrl=url, AttributeNames=names)["Attributes"]
    assert saved == {"VisibilityTimeout": "45", "DelaySeconds": "7"}


async def test_a_verdict_goes_when_its_input_changes(page):
    await page.goto("/filters")
    await field(page, "Filter policy").fill('{"tier": [{"exists": false}]}')
    await field(page, "Attribute name").fill("other")
    await field(page, "Attribute value").fill("x")
    await button(page, "Test").click()
    await expect(page.get_by_text("Matches", exact=True)).to_be_visible()
    await page.wait_for_load_state()

    await field(page, "Attribute name").fill("tier")

    await expect(page.get_by_text("Matches", exact=True)).to_be_hidden()
