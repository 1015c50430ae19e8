import { cookies } from 'next/headers';
import { isEditor } from '../../session';

export default async function Greeting() {
  return <p>{isEditor(await cookies()) ? 'Hello editor' : 'Hello stranger'}</p>;
}
