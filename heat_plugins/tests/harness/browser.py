"""Headless Chromium in front of the sandbox's Horizon."""

import contextlib
import os

from selenium import webdriver
from selenium.common.exceptions import WebDriverException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

from heat_plugins.sandbox.service import find_program

PATIENCE = 180
FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--window-size=1400,1000",
)


class Browser:
    """Elements are found by CSS selector. Raises MissingProgram without Chromium."""

    def __init__(self, url):
        self.url = url
        options = webdriver.ChromeOptions()
        options.binary_location = find_program("the browser test", "chromium", "chromium")
        for flag in (*FLAGS, *["--no-sandbox"] * (os.geteuid() == 0)):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        driver = find_program("the browser test", "chromedriver", "chromium-driver")
        self.driver = webdriver.Chrome(options, webdriver.ChromeService(driver))

    def close(self):
        self.driver.quit()

    def log_in(self, account):
        self.driver.delete_all_cookies()
        self.driver.get(f"{self.url}/auth/login/")
        self.fill(username=account.username, password=account.password)
        self.follow("#loginBtn")

    def open(self, path=""):
        """``path`` is below the panel's own address, unless it starts with a slash."""
        self.driver.get(self.url + (path if path.startswith("/") else f"/project/fleets/{path}"))

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        """In one step, so that a refresh of the page cannot come between."""
        script = "return [...document.querySelectorAll(arguments[0])].map((it) => it.innerText)"
        found = self.driver.execute_script(script, selector)
        return [" ".join(text.split()) for text in found]

    @property
    def text(self):
        return " ".join(self.texts("#content_body") or self.texts("body"))

    def value(self, name):
        return self.driver.find_element(By.NAME, name).get_property("value")

    def fill(self, **values):
        """By the fields' names. A list is several files."""
        for name, value in values.items():
            field = self.driver.find_element(By.NAME, name)
            if field.tag_name == "select":
                Select(field).select_by_value(str(value))
                continue
            field.clear()
            field.send_keys("\n".join(map(str, value)) if isinstance(value, list) else str(value))

    def click(self, selector):
        """Not by its position, which changes while a busy computer lays the page out."""
        script = """const it = document.querySelector(arguments[0]);
            return it?.checkVisibility() && !it.disabled && (it.click(), true);"""
        self.wait(lambda: self.driver.execute_script(script, selector), f"{selector} to click")

    @contextlib.contextmanager
    def leaving(self):
        """The block starts on the way to another page, and ends once that has loaded."""
        self.driver.execute_script("window.left = true")
        yield
        loaded = "return !window.left && document.readyState === 'complete'"
        self.wait(lambda: self.driver.execute_script(loaded), "the next page")

    def follow(self, selector):
        with self.leaving():
            self.click(selector)

    def wait(self, condition, what):
        waiting = WebDriverWait(self.driver, PATIENCE, 0.1, [WebDriverException])
        try:
            return waiting.until(lambda _: condition())
        except WebDriverException:
            raise AssertionError(f"no {what}; the page says: {self.text[:3000]}") from None

    def await_text(self, text):
        """With no reload: the page has to bring itself up to date."""
        self.wait(lambda: text in self.text, repr(text))

    def script_errors(self):
        log = self.driver.get_log("browser")
        return [entry["message"] for entry in log if entry["source"] == "javascript"]
