/**
 * When the focused control is removed or disabled, browsers move the focus to the body, and a keyboard user has to
 * start again from the top. This moves it to the nearest region that is still on the page.
 */
export function keepFocusInPlace(): void {
  let focused: Element | undefined;
  let regions: HTMLElement[] = [];
  addEventListener('focusin', ({ target }) => {
    focused = target as Element;
    regions = [...document.querySelectorAll<HTMLElement>('main, section, dialog')].filter((region) =>
      region.contains(target as Element),
    );
  });

  new MutationObserver(() => {
    const isLost = focused && (!focused.isConnected || focused.matches(':disabled'));
    if (!isLost || (document.activeElement !== document.body && document.activeElement !== focused)) return;
    const region = regions.findLast(({ isConnected }) => isConnected);
    region?.setAttribute('tabindex', '-1');
    region?.focus({ preventScroll: true });
  }).observe(document.body, { childList: true, subtree: true, attributeFilter: ['disabled'] });
}
