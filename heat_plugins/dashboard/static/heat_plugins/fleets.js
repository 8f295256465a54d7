// Keeps a page up to date, and lets the arrow keys move through a grid.
(function () {
  'use strict';

  const page = document.querySelector('.fleets');
  const byId = (id) => document.getElementById(id);
  const ticks = () => [...page.querySelectorAll('input[name=member]')];
  // What the server last sent for each part. The part itself is altered here.
  const received = new Map([...page.querySelectorAll('[data-live]')].map((it) => [it.id, it.innerHTML]));
  let shownAt = new Date();

  // A grid is one stop for the Tab key.
  function prepare() {
    for (const grid of page.querySelectorAll('[data-arrows]')) {
      const current = grid.contains(document.activeElement) ? document.activeElement : grid.firstElementChild;
      for (const tile of grid.children) {
        tile.tabIndex = tile === current ? 0 : -1;
      }
    }
    const none = !ticks().some((it) => it.checked);
    for (const button of page.querySelectorAll('[data-needs-ticks]')) {
      button.disabled = none;
    }
  }

  page.addEventListener('keydown', (event) => {
    const grid = event.target.closest('[data-arrows]');
    if (!grid || event.altKey || event.ctrlKey || event.metaKey) {
      return;
    }
    const tiles = [...grid.children];
    const at = tiles.indexOf(event.target);
    const row = getComputedStyle(grid).gridTemplateColumns.split(' ').length;
    const places = {
      ArrowLeft: at - 1, ArrowRight: at + 1, ArrowUp: at - row, ArrowDown: at + row, Home: 0, End: tiles.length - 1,
    };
    const next = tiles[places[event.key]];
    if (next) {
      event.preventDefault();
      event.target.tabIndex = -1;
      next.tabIndex = 0;
      next.focus();
    }
  });

  page.addEventListener('change', (event) => {
    if (event.target.id === 'tick-all') {
      ticks().forEach((it) => { it.checked = event.target.checked; });
    }
    prepare();
  });

  // Horizon would put a dialog of its own, which names no machine, in place of a red button's action.
  page.addEventListener('click', (event) => {
    if (event.target.closest('.btn-danger')) {
      event.stopPropagation();
    }
  }, true);

  // A plan takes a while, and a second click must not send a request twice.
  page.addEventListener('submit', (event) => {
    if (event.target.method === 'post') {
      setTimeout(() => event.target.querySelectorAll('button').forEach((it) => { it.disabled = true; }));
      horizon.modals.modal_spinner('Working');
    }
  });

  // Nor may the Back button bring such a page back.
  window.addEventListener('pageshow', (event) => event.persisted && location.reload());

  function show(fresh) {
    const focused = document.activeElement.id;
    const ticked = [...page.querySelectorAll('[data-live] input:checked')].map((it) => it.id);
    for (const [id, before] of received) {
      const html = fresh.getElementById(id).innerHTML;
      if (html !== before) {
        received.set(id, html);
        byId(id).innerHTML = html;
      }
    }
    ticked.map(byId).filter(Boolean).forEach((it) => { it.checked = true; });
    if (focused && document.activeElement === document.body) {
      byId(focused)?.focus({preventScroll: true});
    }
    prepare();
  }

  // Returns what is wrong, if anything is.
  async function update() {
    const reply = await fetch(location.href, {headers: {'X-Requested-With': 'XMLHttpRequest'}});
    if (reply.status === 401 || reply.redirected) {
      return 'You are logged out. Reload the page to log in.';
    }
    const fresh = new DOMParser().parseFromString(await reply.text(), 'text/html');
    const trouble = fresh.getElementById('fleets-trouble');
    if (fresh.getElementById('fleets-cause')) {
      return `${fresh.title}.`;
    }
    if (!reply.ok) {
      return trouble ? `${fresh.title}. ${trouble.textContent}.` : 'Horizon could not make this page.';
    }
    show(fresh);
    shownAt = new Date();
    return '';
  }

  async function refresh() {
    const began = Date.now();
    if (byId('fleets-refresh').checked && !document.hidden) {
      const problem = await update().catch(() => 'Horizon does not answer.');
      const notice = problem && `${problem} This page is as it was at ${shownAt.toLocaleTimeString()}.`;
      if (byId('fleets-stale').textContent !== notice) {
        byId('fleets-stale').textContent = notice;
        byId('fleets-stale').hidden = !notice;
      }
    }
    wait(Date.now() - began, byId('fleets-pace').textContent);
  }

  // A page that is slow to make is asked for less often.
  function wait(took, seconds) {
    setTimeout(refresh, Math.min(Math.max(1000 * seconds, 5 * took), 60000));
  }

  prepare();
  if (byId('fleets-refresh')) {
    // Heat shows an operation a moment after it has accepted it.
    wait(performance.getEntriesByType('navigation')[0].responseStart, 4);
  }
})();
