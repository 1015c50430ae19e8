import Link from 'next/link';
import './style.css';

export default function Layout({ children }) {
  return (
    <html lang="en">
      <body>
        <nav>
          <Link href="/">Front</Link> <Link href="/articles/linked">Article</Link> <Link href="/login">Log in</Link>
        </nav>
        <main>{children}</main>
      </body>
    </html>
  );
}
