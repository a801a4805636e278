from playwright.async_api import expect

from tests.browser.support import button, field, link


async def test_a_queue_is_edited_in_the_form_that_creates_one(page, postroom):
    queue = postroom.client.create_queue(
        "jobs.fifo", visibility_timeout=120, content_based_deduplication=True
    )
    await page.goto("/queues/jobs.fifo")
    await link(page, "Edit").click()
    await expect(field(page, "Visibility timeout")).to_have_value("2m")
    await field(page, "Visibility timeout").fill("45s")
    await button(page, "Save").click()

    await expect(page.get_by_text("Saved.")).to_be_visible()
    await expect(page.get_by_text("By content, or by id")).to_be_visible()
    assert queue.visibility_timeout() == 45
