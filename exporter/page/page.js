// Replaces the page's content with the server's latest, and says so when there is none.
async function refresh() {
  // A hidden tab must cost the node nothing, and a refresh would clear text that was selected for
  // copying.
  if (!document.hidden && getSelection().isCollapsed) {
    try {
      const response = await fetch(location.pathname, { signal: AbortSignal.timeout(8000) });
      const page = new DOMParser().parseFromString(await response.text(), 'text/html');
      const content = page.querySelector('main');
      if (!response.ok || !content) throw new Error(response.statusText);
      document.querySelector('main').replaceWith(content);
      document.title = page.title;
      document.body.classList.remove('stale');
    } catch {
      document.body.classList.add('stale');
      document.title = 'no answer';
    }
  }
  setTimeout(refresh, 5000);
}
setTimeout(refresh, 5000);
